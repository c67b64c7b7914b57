#pragma once

#include <nlohmann/json.hpp>

#include "core/util/error.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck::python {

using Json = nlohmann::json;

/// One request to the Python worker, or one reply: a line of JSON, and then the bytes of the
/// tensors that it lists. python/kerncheck/wire.py is the other end.
struct Packet {
  Json head;
  std::string bytes;

  static Packet about(const char* action, const FunctionRef& function,
                      const std::vector<Argument>& arguments = {}) {
    // Every case comes through here, and lists in braces take the library several times as long.
    Packet packet;
    packet.head["action"] = action;
    packet.head["function"] = function.name;
    packet.head["folder"] = function.folder.string();
    packet.head["arrays"] = function.arrays;
    packet.head["device"] = function.device;
    packet.head["args"] = Json::array();
    for (const Argument& argument : arguments) {
      Json& item = packet.head["args"].emplace_back();
      if (const auto* tensor = std::get_if<TensorArgument>(&argument)) {
        item = packet.add(*tensor->slice);
        item["name"] = tensor->name;
        item["may_change"] = tensor->may_change;
      } else if (const auto* real = std::get_if<double>(&argument)) {
        item = fmt::format("{}", *real);  // JSON has no infinity.
      } else {
        item = std::get<int64_t>(argument);
      }
    }
    return packet;
  }

  Json add(const Tensor& tensor) {
    Json item;
    item["dtype"] = info(tensor.dtype).name;
    item["shape"] = tensor.shape;
    item["at"] = bytes.size();
    item["size"] = tensor.bytes.size();
    if (tensor.period != 0) item["period"] = tensor.period;
    bytes.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
    return item;
  }

  Json add(const TensorSlice& slice) {
    Json item = add(slice.tensor);
    item["start"] = slice.layout.start;
    item["strides"] = slice.layout.strides;
    return item;
  }

  [[nodiscard]] Outputs tensors() const {
    Outputs result;
    if (!head.contains("tensors")) return result;
    for (const auto& [name, item] : head.at("tensors").items()) {
      const std::string_view own = std::string_view(bytes).substr(item.at("at"), item.at("size"));
      result[name] = {parse_dtype(item.at("dtype").get<std::string>()),
                      item.at("shape"),
                      {own.begin(), own.end()}};
    }
    return result;
  }

  [[nodiscard]] Site site() const { return {head.value("file", ""), head.value("line", 0)}; }

  [[nodiscard]] std::optional<Defect> defect() const {
    if (!head.contains("defect")) return std::nullopt;
    return Defect{.kind = head.at("defect"),
                  .summary = head.at("summary"),
                  .site = site(),
                  .tensor = head.value("tensor", ""),
                  .hint = head.value("hint", ""),
                  .signal = head.value("signal", 0)};
  }

  /// For a request that only a mistake in the user's files can keep from ending.
  const Json& sound(const std::string& what) const {
    if (const auto stop = defect()) throw InputError("{}: {}", what, stop->summary);
    return head;
  }
};

}  // namespace kerncheck::python
