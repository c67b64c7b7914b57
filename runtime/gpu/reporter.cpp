#include "runtime/gpu/reporter.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>

#include "core/results/codec.hpp"

namespace kerncheck::runtime {
namespace {

// With nobody to report to, going on would check nothing.
[[noreturn]] void lose_kerncheck() {
  std::fputs("kerncheck: the virtual GPU has lost its connection to `kerncheck run`\n", stderr);
  _exit(3);
}

nlohmann::json event_for(const char* name, const Sighting& sighting) {
  Finding finding{.defect = sighting.defect, .target_name = sighting.target};
  finding.defect.host = {.launch = sighting.launch, .saved_launch = sighting.saved_launch};
  return {{"event", name},
          {"finding", nlohmann::json::from_cbor(pack(finding))},
          {"called_from", sighting.called_from.frames()},
          {"other_called_from", sighting.other_called_from.frames()},
          {"allocated_at", sighting.allocated_at.frames()},
          {"freed_at", sighting.freed_at.frames()}};
}

}  // namespace

void Reporter::connect_if_new_process() {
  if (std::exchange(process_, getpid()) == getpid()) return;
  sockaddr_un address{AF_UNIX};
  const size_t length = socket_name_.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(connection, reinterpret_cast<sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) != 0)
    lose_kerncheck();
  socket_ = fdopen(connection, "r");
}

bool Reporter::holds(nlohmann::json event) {
  if (held_) held_->push_back(std::move(event));
  return held_ || socket_name_.empty();
}

nlohmann::json Reporter::hold(bool from_now_on) {
  nlohmann::json events = held_.value_or(nlohmann::json::array());
  held_ = from_now_on ? std::optional(nlohmann::json::array()) : std::nullopt;
  has_doubt_ = false;
  return events;
}

void Reporter::send(const nlohmann::json& event) {
  if (socket_name_.empty()) return;
  const std::string line =
      event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  const std::scoped_lock lock(sending_);
  connect_if_new_process();
  for (size_t sent = 0; sent < line.size();) {
    const ssize_t count = ::send(fileno(socket_), &line[sent], line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) lose_kerncheck();
    sent += std::max<ssize_t>(count, 0);
  }
}

void Reporter::await_answer() {
  std::string line;
  for (int c = 0; (c = std::fgetc(socket_)) != '\n';) {
    if (c == EOF && (std::feof(socket_) != 0 || errno != EINTR)) lose_kerncheck();
    if (c != EOF) line += static_cast<char>(c);
  }
  if (const auto text = nlohmann::json::parse(line).get<std::string>();
      findings_.find(text) == std::string::npos)
    findings_ += text;
}

void Reporter::finding(const Sighting& sighting) {
  if (has_doubt_ && sighting.defect.kind == kinds::kUninitializedRead) return;
  const nlohmann::json event = event_for("finding", sighting);
  if (holds(event)) return;
  said_.insert(sighting.target + sighting.defect.signature());
  pass_on(event);
}

void Reporter::pass_on(const nlohmann::json& finding) {
  if (socket_name_.empty()) return;
  send(finding);
  await_answer();
}

void Reporter::suspect(const Sighting& sighting) {
  const nlohmann::json event = event_for("suspect", sighting);
  if (holds(event)) return;
  has_suspects_ = true;
  send(event);
}

void Reporter::tell_refusal(const Sighting& sighting) { holds(event_for("refusal", sighting)); }

void Reporter::withdraw() {
  if (!holds({{"event", "withdraw"}}) && std::exchange(has_suspects_, false))
    send({{"event", "withdraw"}});
}

void Reporter::uphold() {
  if (std::exchange(has_suspects_, false)) pass_on({{"event", "uphold"}});
}

void Reporter::remark(const char* kind, const std::string& target, const std::string& text) {
  const nlohmann::json event{{"event", kind}, {"target", target}, {"text", text}};
  if (!holds(event) && said_.insert(target + text).second) send(event);
}

void Reporter::doubt(const std::string& target, const std::string& text) {
  has_doubt_ = true;
  remark("doubt", target, text);
}

void Reporter::lines(const std::string& target, const SourceLines& lines) {
  const nlohmann::json event{{"event", "lines"}, {"target", target}, {"lines", lines}};
  if (!holds(event)) send(event);
}

}  // namespace kerncheck::runtime
