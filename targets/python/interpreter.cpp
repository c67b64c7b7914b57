#include "targets/python/interpreter.hpp"

#include "targets/python/packet.hpp"
#include "targets/sandbox.hpp"

namespace kerncheck::python {

// For a call that only saves the user a setting, and for one that nothing can stand in for.
constexpr double kTrialSeconds = 20;
constexpr double kLongSeconds = 300;

Packet Interpreter::ask(const Packet& request, const std::string& where) {
  if (!link_) link_ = start_worker(executable_);
  std::string text = link_(request.head.dump(-1, ' ', false, Json::error_handler_t::replace) +
                           '\n' + request.bytes);
  const size_t end = text.find('\n');
  Packet reply{Json::parse(text.substr(0, end))};
  reply.bytes = std::move(text.erase(0, end + 1));
  if (reply.head.contains("missing") && installed_.insert(reply.head.at("missing")).second &&
      install_framework(executable_, reply.head.at("missing"))) {
    return ask(request, where);
  }
  if (reply.head.contains("error")) {
    throw InputError("{}{}{}", where, where.empty() ? "" : ": ",
                     reply.head.at("error").get<std::string>());
  }
  if (reply.head.contains("unsupported"))
    throw Unsupported("{}", reply.head.at("unsupported").get<std::string>());
  return reply;
}

bool Interpreter::renew(std::optional<double> bytes) {
  if (executable_.empty()) return false;
  return ask({{{"action", "renew"}, {"bytes", bytes ? Json(*bytes) : Json()}}}).head.at("renewed");
}

std::string Interpreter::survey() {
  try {
    return ask({{{"action", "survey"}}}).head.at("text");
  } catch (const InputError& error) {
    throw Unsupported("{}", error.what());
  }
}

Loaded Interpreter::load(const Function& function) {
  const Packet reply = ask(Packet::about("load", function), function.where);
  return {reply.sound(function.where + ": loading " + function.name).at("parameters"),
          reply.site()};
}

std::string Interpreter::settle(Function& function, const std::vector<Argument>& arguments) {
  Packet request = Packet::about("settle", function, arguments);
  request.head.update({{"seconds", kTrialSeconds}, {"partner", function.partner}});
  Packet reply = ask(request, function.where);
  // A function that crashes or hangs even here will show that again when it is run.
  if (reply.defect()) {
    request.head.update({{"blindly", true}, {"seconds", kLongSeconds}});
    reply = ask(request, function.where);
  }
  function.arrays = reply.sound(function.where).at("arrays");
  function.device = reply.head.at("device");
  return reply.head.at("text");
}

Outcome Interpreter::run(const Function& function, const std::vector<Argument>& arguments,
                         const std::vector<std::string>& outputs, double seconds,
                         bool wants_64_bits) {
  Packet request = Packet::about("run", function, arguments);
  request.head["outputs"] = outputs;
  request.head["seconds"] = seconds;
  request.head["wide"] = wants_64_bits;
  request.head["bytes"] = function.limits.bytes.value_or(Limits::kSafeBytes);
  const Packet reply = ask(request, function.where);
  if (reply.head.contains("too_large")) return {.defect = out_of_memory(function.limits)};
  return {reply.tensors(), reply.defect(), reply.head.value("notes", std::vector<std::string>{})};
}

Trace Interpreter::trace(const Function& function, const std::vector<Argument>& arguments,
                         const std::vector<std::string>& outputs, bool strictly) {
  Packet request = Packet::about("trace", function, arguments);
  request.head.update({{"outputs", outputs}, {"strictly", strictly}, {"seconds", kLongSeconds}});
  const Packet reply = ask(request, function.where);
  if (const auto stop = reply.defect()) return {.untraceable = stop->summary};
  return {reply.head.value("spec", ""), reply.tensors(),
          reply.head.value("dropped", std::vector<std::string>{}),
          reply.head.value("untraceable", "")};
}

bool Interpreter::ignores_precision(const Function& function,
                                    const std::vector<Argument>& arguments) {
  return ask(Packet::about("precision", function, arguments), function.where)
      .head.value("ignored", false);
}

std::string Interpreter::describe(const Pair& pair) {
  Packet request{{{"action", "describe"},
                  {"candidate", pair.candidate},
                  {"reference", pair.reference},
                  {"spec", pair.spec},
                  {"shapes", pair.shapes},
                  {"arrays", pair.arrays},
                  {"strides", pair.strides},
                  {"dtypes", pair.dtypes},
                  {"dims", pair.dims}}};
  // Loading is not timed, since importing a framework can take long.
  for (const std::string& name : {pair.candidate, pair.reference}) {
    if (!name.empty())
      load({name, std::filesystem::current_path(), pair.arrays, "cpu",
            name == pair.candidate ? "--candidate" : "--reference"});
  }
  request.head["seconds"] = kTrialSeconds;
  Packet reply = ask(request);
  if (reply.defect()) {
    request.head.update({{"blindly", true}, {"seconds", kLongSeconds}});
    reply = ask(request);
  }
  return reply.sound("the reference").at("text");
}

Outputs Interpreter::read_arrays(const std::filesystem::path& file) {
  const Packet reply = ask({{{"action", "read"}, {"file", file.string()}}});
  reply.sound("reading " + file.string());
  return in_context(file.string(), [&] { return reply.tensors(); });
}

void Interpreter::write_arrays(const std::filesystem::path& file, const Outputs& arrays) {
  Packet request{{{"action", "write"}, {"file", file.string()}, {"tensors", Json::object()}}};
  for (const auto& [name, tensor] : arrays) request.head["tensors"][name] = request.add(tensor);
  ask(request).sound("writing " + file.string());
}

}  // namespace kerncheck::python
