#include "targets/python/interpreter.hpp"

#include "targets/process/sandbox.hpp"
#include "targets/python/packet.hpp"

namespace kerncheck::python {

// For a call that only saves the user a setting, and for one that nothing can stand in for.
constexpr double kTrialSeconds = 20;
constexpr double kLongSeconds = 300;

namespace {

std::string text_of(const Packet& request) {
  return request.head.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + request.bytes;
}

Packet packet_of(std::string text) {
  const size_t end = text.find('\n');
  Packet reply{Json::parse(text.substr(0, end))};
  reply.bytes = std::move(text.erase(0, end + 1));
  return reply;
}

Packet run_request(const char* action, const FunctionRef& function,
                   const std::vector<Argument>& arguments, const std::vector<std::string>& outputs,
                   double seconds, bool wants_64_bits) {
  Packet request = Packet::about(action, function, arguments);
  request.head["outputs"] = outputs;
  request.head["seconds"] = seconds;
  request.head["wide"] = wants_64_bits;
  if (function.is_reference) request.head["is_reference"] = true;
  request.head["bytes"] = function.limits.bytes.value_or(Limits::kSafeBytes);
  return request;
}

Outcome outcome_of(const Packet& reply, const FunctionRef& function) {
  if (reply.head.contains("too_large")) return {.defect = out_of_memory(function.limits)};
  return {reply.tensors(), reply.defect(), reply.head.value("notes", std::vector<std::string>{})};
}

}  // namespace

Packet Interpreter::ask(const Packet& request, const std::string& where) {
  if (!link_) {
    Worker worker = start_worker(executable_, arch_);
    link_ = std::move(worker.link);
    batches_ = std::move(worker.batches);
  }
  Packet reply = packet_of(link_(text_of(request)));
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

void Interpreter::forget_modules() {
  ask({{{"action", "renew"}, {"bytes", nullptr}, {"forgets", true}}});
}

std::string Interpreter::survey() {
  try {
    return ask({{{"action", "survey"}}}).head.at("text");
  } catch (const InputError& error) {
    throw Unsupported("{}", error.what());
  }
}

std::set<uint64_t> Interpreter::inputs() {
  if (!link_ || executable_.empty()) return {};
  return ask({{{"action", "inputs"}}}).head.value("hashes", std::set<uint64_t>{});
}

LoadedFunction Interpreter::load(const FunctionRef& function) {
  const Packet reply = ask(Packet::about("load", function), function.where);
  return {reply.sound(function.where + ": loading " + function.name).at("parameters"), reply.site(),
          reply.head.value("takes_gradients", false)};
}

std::string Interpreter::settle(FunctionRef& function, const std::vector<Argument>& arguments) {
  Packet request = Packet::about("settle", function, arguments);
  request.head.update({{"seconds", kTrialSeconds},
                       {"partner", function.partner},
                       {"is_reference", function.is_reference}});
  Packet reply = ask(request, function.where);
  // A function that crashes or hangs even here will show that again when it is run.
  if (reply.defect()) {
    request.head.update({{"blindly", true}, {"seconds", kLongSeconds}});
    reply = ask(request, function.where);
  }
  function.arrays = reply.sound(function.where).at("arrays");
  function.device = reply.head.at("device");
  function.arch = reply.head.value("arch", 0);
  return reply.head.at("text");
}

Outcome Interpreter::run(const FunctionRef& function, const std::vector<Argument>& arguments,
                         const std::vector<std::string>& outputs, double seconds,
                         bool wants_64_bits, Json* on_virtual_gpu) {
  Packet request = run_request("run", function, arguments, outputs, seconds, wants_64_bits);
  if (on_virtual_gpu) request.head["virtual"] = std::move(*on_virtual_gpu);
  Packet reply = ask(request, function.where);
  if (on_virtual_gpu) *on_virtual_gpu = std::move(reply.head["virtual"]);
  return outcome_of(reply, function);
}

std::vector<Outcome> Interpreter::run_batch(const FunctionRef& function,
                                            const std::vector<std::vector<Argument>>& calls,
                                            const std::vector<std::string>& outputs, double seconds,
                                            bool wants_64_bits) {
  std::vector<std::string> requests;
  requests.reserve(calls.size());
  for (const std::vector<Argument>& arguments : calls)
    requests.push_back(
        text_of(run_request("run", function, arguments, outputs, seconds, wants_64_bits)));
  batches_->put(requests);
  const Packet ending =
      ask(run_request("batch", function, {}, outputs, seconds, wants_64_bits), function.where);
  std::vector<Outcome> outcomes;
  for (std::string& text : batches_->replies()) {
    const Packet reply = packet_of(std::move(text));
    // Sent again on its own, such a request gets the handling that `ask` has for it.
    if (reply.head.contains("error") || reply.head.contains("unsupported")) return outcomes;
    outcomes.push_back(outcome_of(reply, function));
  }
  if (Outcome stop = outcome_of(ending, function); stop.defect && outcomes.size() < calls.size())
    outcomes.push_back(std::move(stop));
  return outcomes;
}

TracedSpec Interpreter::trace(const FunctionRef& function, const std::vector<Argument>& arguments,
                              const std::vector<std::string>& outputs, bool strictly) {
  Packet request = Packet::about("trace", function, arguments);
  request.head.update({{"outputs", outputs}, {"strictly", strictly}, {"seconds", kLongSeconds}});
  const Packet reply = ask(request, function.where);
  if (const auto stop = reply.defect()) return {.untraceable = stop->summary};
  return {reply.head.value("spec", ""), reply.tensors(),
          reply.head.value("dropped", std::vector<std::string>{}),
          reply.head.value("untraceable", "")};
}

bool Interpreter::ignores_precision(const FunctionRef& function,
                                    const std::vector<Argument>& arguments) {
  return ask(Packet::about("precision", function, arguments), function.where)
      .head.value("ignored", false);
}

std::string Interpreter::describe(const VerifyOptions& pair) {
  Packet request{{{"action", "describe"},
                  {"candidate", pair.candidate},
                  {"reference", pair.reference},
                  {"spec", pair.spec},
                  {"shapes", pair.shapes},
                  {"arrays", pair.shapes.empty() ? "torch" : pair.arrays},
                  {"strides", pair.strides},
                  {"dtypes", pair.dtypes},
                  {"dims", pair.dims},
                  {"device", pair.device},
                  {"grad", pair.grad}}};
  // Loading is not timed, since importing a framework can take long.
  for (const std::string& name : {pair.candidate, pair.reference}) {
    if (name.find(':') != std::string::npos)
      load({name, std::filesystem::current_path(), pair.arrays, "cpu",
            name == pair.candidate ? "--candidate" : "--reference"});
  }
  // On a GPU the first call compiles.
  request.head["seconds"] = pair.device == "cpu" ? kTrialSeconds : 3 * kLongSeconds;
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
