#pragma once

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "targets/python/interpreter.hpp"

namespace kerncheck::python {

using Json = nlohmann::json;

/// A line of JSON, and then the bytes of the tensors that it lists.
struct Packet {
  Json head;
  std::string bytes;

  static Packet about(const char* action, const Function& function,
                      const std::vector<Argument>& arguments = {}) {
    Packet packet{{{"action", action},
                   {"function", function.name},
                   {"folder", function.folder.string()},
                   {"arrays", function.arrays},
                   {"device", function.device},
                   {"args", Json::array()}}};
    for (const Argument& argument : arguments) {
      Json& item = packet.head["args"].emplace_back();
      if (const auto* tensor = std::get_if<TensorArgument>(&argument)) {
        item = packet.add(*tensor->slice);
        item.update({{"name", tensor->name}, {"may_change", tensor->may_change}});
      } else if (const auto* real = std::get_if<double>(&argument)) {
        item = fmt::format("{}", *real);  // JSON has no infinity.
      } else {
        item = std::get<int64_t>(argument);
      }
    }
    return packet;
  }

  Json add(const Tensor& tensor) {
    const size_t at = bytes.size();
    bytes.append(tensor.bytes.begin(), tensor.bytes.end());
    return {{"dtype", info(tensor.dtype).name},
            {"shape", tensor.shape},
            {"at", at},
            {"size", tensor.bytes.size()}};
  }

  Json add(const Slice& slice) {
    Json item = add(slice.tensor);
    item.update({{"start", slice.layout.start}, {"strides", slice.layout.strides}});
    return item;
  }

  [[nodiscard]] Outputs tensors() const {
    Outputs result;
    const Json listed = head.value("tensors", Json::object());
    for (const auto& [name, item] : listed.items()) {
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
    return Defect{head.at("defect"), head.at("summary"), site(), head.value("tensor", "")};
  }

  /// For a request that only a mistake in the user's files can keep from ending.
  const Json& sound(const std::string& what) const {
    if (const auto stop = defect()) throw InputError("{}: {}", what, stop->summary);
    return head;
  }
};

}  // namespace kerncheck::python
