#include "kafka/token_command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/clock.h"
#include "base/text.h"
#include "kafka/bearer_token.h"

namespace tickgate::kafka {
namespace {

constexpr int kPollMillis = 20;
constexpr size_t kMaxComplaintBytes = 300;

// Collects what a child writes to one stream: all of it, up to a little over kMaxTokenBytes.
class Pipe {
 public:
  Pipe() = default;
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (int& end : ends_) Close(end);
  }

  bool Open() {
    return pipe2(ends_.data(), O_CLOEXEC) == 0 && fcntl(ends_[0], F_SETFL, O_NONBLOCK) == 0;
  }
  int child_end() const { return ends_[1]; }
  void CloseChildEnd() { Close(ends_[1]); }
  pollfd readable() const { return {.fd = ends_[0], .events = POLLIN, .revents = 0}; }
  const std::string& text() const { return text_; }
  bool overflowed() const { return text_.size() > kMaxTokenBytes; }

  // Never waits.
  void Read() {
    std::array<char, 4096> buffer{};
    for (size_t total = 0; ends_[0] >= 0 && total <= kMaxTokenBytes;) {
      const ssize_t size = read(ends_[0], buffer.data(), buffer.size());
      if (size == 0) Close(ends_[0]);
      if (size <= 0) return;
      if (!overflowed()) text_.append(buffer.data(), size);
      total += size;
    }
  }

 private:
  static void Close(int& end) {
    if (end >= 0) close(end);
    end = -1;
  }

  std::array<int, 2> ends_ = {-1, -1};
  std::string text_;
};

// The child leads a process group, and inherits none of our sockets, locks or ignored signals.
absl::StatusOr<pid_t> Spawn(std::string command, Pipe& output, Pipe& errors) {
  if (!output.Open() || !errors.Open()) return absl::ErrnoToStatus(errno, "could not be started");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output.child_end(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors.child_end(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments = {shell.data(), flag.data(), command.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, shell.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  output.CloseChildEnd();
  errors.CloseChildEnd();
  if (error != 0) return absl::ErrnoToStatus(error, "could not be started with /bin/sh");
  return child;
}

absl::Status Failure(std::string_view what, const Pipe& output, const Pipe& errors) {
  // A shell that traces its commands repeats the output here.
  const std::string text =
      absl::StrReplaceAll(errors.text(), {{absl::StripAsciiWhitespace(output.text()), "[hidden]"}});
  std::string_view line = absl::StripAsciiWhitespace(text);
  line.remove_prefix(line.rfind('\n') + 1);
  const std::string complaint = Printable(HideTokens(line).substr(0, kMaxComplaintBytes));
  return absl::UnavailableError(
      absl::StrCat(what, complaint.empty() ? "" : absl::StrCat(" (", complaint, ")"),
                   "; run it as this user, and check that it prints a token"));
}

}  // namespace

absl::StatusOr<std::string> RunTokenCommand(const std::string& command, absl::Duration timeout,
                                            const std::atomic<bool>& cancelled) {
  const int64_t deadline_ns = MonotonicNs() + absl::ToInt64Nanoseconds(timeout);
  Pipe output;
  Pipe errors;
  const absl::StatusOr<pid_t> child = Spawn(command, output, errors);
  if (!child.ok()) return child.status();

  // The child's exit ends the wait. Its pipes may stay open in a daemon that it has started.
  int outcome = 0;
  bool running = true;
  while (running && !output.overflowed() && !cancelled && MonotonicNs() < deadline_ns) {
    std::array<pollfd, 2> pipes = {output.readable(), errors.readable()};
    poll(pipes.data(), pipes.size(), kPollMillis);
    running = waitpid(*child, &outcome, WNOHANG) == 0;
    output.Read();
    errors.Read();
  }
  if (running) {
    kill(-*child, SIGKILL);
    while (waitpid(*child, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  const auto failure = [&](const auto&... what) {
    return Failure(absl::StrCat(what...), output, errors);
  };
  if (output.overflowed()) return failure("printed more than ", kMaxTokenBytes >> 10, " KiB");
  if (running) return failure("did not finish in ", absl::FormatDuration(timeout));
  if (WIFSIGNALED(outcome)) return failure("was ended by signal ", WTERMSIG(outcome));
  if (WEXITSTATUS(outcome) != 0) return failure("exited with status ", WEXITSTATUS(outcome));
  if (absl::StripAsciiWhitespace(output.text()).empty()) return failure("printed nothing");
  return output.text();
}

}  // namespace tickgate::kafka
