#include "gateway/audit/line_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <thread>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/mutex.h"
#include "base/threads.h"

namespace tickgate::gateway {
namespace {

bool EndsInMidLine(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  char last = 0;
  return file.seekg(-1, std::ios::end).get(last) && last != '\n';
}

}  // namespace

class LineFile::Writer {
 public:
  Writer(std::string path, Apology apology) : path_(std::move(path)), apology_(apology) {}
  ~Writer() {
    if (file_ >= 0) close(file_);
  }

  // Makes `file_` the file that the path names now.
  absl::Status Follow() {
    struct stat named = {};
    struct stat held = {};
    if (file_ >= 0 &&
        (path_ == "-" || (stat(path_.c_str(), &named) == 0 && fstat(file_, &held) == 0 &&
                          named.st_dev == held.st_dev && named.st_ino == held.st_ino))) {
      return absl::OkStatus();
    }
    // Without O_NONBLOCK, opening a named pipe would wait for its reader.
    const int file =
        path_ == "-"
            ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
            : open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0640);
    if (file < 0) {
      absl::Status status = absl::ErrnoToStatus(errno, absl::StrCat("cannot open ", path_));
      // A file that has only been moved can still be read, so it is better than none.
      if (file_ < 0 || fstat(file_, &held) != 0 || held.st_nlink == 0) return status;
      LOG_EVERY_N_SEC(WARNING, 10) << status.message() << "; lines go to the file that was there";
      return absl::OkStatus();
    }
    if (file_ >= 0) close(file_);
    file_ = file;
    if (path_ == "-") return absl::OkStatus();
    fcntl(file_, F_SETFL, O_APPEND);
    torn_ = fstat(file_, &held) == 0 && S_ISREG(held.st_mode) && EndsInMidLine(path_);
    return absl::OkStatus();
  }

  void Append(std::string_view line, bool minor) {
    const MutexLock lock(mutex_);
    if (std::ssize(queue_) + std::ssize(line) >= kMaxQueuedBytes / (minor ? 2 : 1) ||
        (minor && !TakeAllowance(std::ssize(line)))) {
      ++lost;
      return;
    }
    absl::StrAppend(&queue_, line, "\n");
    changed_.NotifyAll();
  }

  void Flush(absl::Duration patience) {
    const int64_t deadline_ns = MonotonicNs() + absl::ToInt64Nanoseconds(patience);
    const MutexLock lock(mutex_);
    flushing_ = true;
    changed_.NotifyAll();
    while (writing_ || flushing_) {
      if (changed_.WaitUntil(mutex_, deadline_ns)) continue;
      LOG(ERROR) << "the last lines for " << path_ << " have not been written, as it is blocked";
      return;
    }
  }

  void Stop() {
    const MutexLock lock(mutex_);
    stopping_ = true;
    changed_.NotifyAll();
  }

  void Run() {
    SetUpThread("tg-audit");
    MutexLock lock(mutex_);
    while (!stopping_) {
      if (queue_.empty() && !flushing_) {
        changed_.Wait(mutex_);
        continue;
      }
      const std::string lines = std::exchange(queue_, {});
      writing_ = true;
      flushing_ = false;
      lock.Unlock();
      Save(lines);
      lock.Lock();
      writing_ = false;
      changed_.NotifyAll();
    }
  }

  std::atomic<int64_t> written = 0;
  std::atomic<int64_t> lost = 0;

 private:
  bool TakeAllowance(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    constexpr int64_t kNsPerByte = kSecond / kMinorBytesPerSecond;
    const int64_t now_ns = MonotonicNs();
    const int64_t paid_ns = std::max(minor_paid_ns_, now_ns) + (bytes * kNsPerByte);
    if (paid_ns - now_ns > kMaxQueuedBytes / 2 * kNsPerByte) return false;
    minor_paid_ns_ = paid_ns;
    return true;
  }

  // Removes from `text` what has been written.
  absl::Status Write(std::string_view& text) {
    while (!text.empty()) {
      const ssize_t size = write(file_, text.data(), text.size());
      if (size < 0 && errno == EINTR) continue;
      if (size <= 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path_));
      torn_ = text[size - 1] != '\n';
      text.remove_prefix(size);
    }
    return absl::OkStatus();
  }

  void Save(std::string_view lines) {
    const int64_t count = std::ranges::count(lines, '\n');
    absl::Status status = Follow();
    const int64_t untold = lost - told_;
    const std::string preface =
        absl::StrCat(torn_ ? "\n" : "", untold > 0 ? apology_(untold) + "\n" : "");
    std::string_view rest = preface;
    if (status.ok()) status = Write(rest);
    if (status.ok()) told_ += untold;
    if (status.ok()) status = Write(lines);
    const int64_t left = std::ranges::count(lines, '\n');
    written += count - left;
    lost += left;
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 10) << status.message() << "; lines are being lost";
  }

  const std::string path_;
  const Apology apology_;
  // The thread's, once it runs.
  int file_ = -1;
  bool torn_ = false;  // The file ends in mid-line.
  int64_t told_ = 0;   // Of the lost lines.

  Mutex mutex_;
  CondVar changed_;
  std::string queue_ ABSL_GUARDED_BY(mutex_);
  int64_t minor_paid_ns_ ABSL_GUARDED_BY(mutex_) = 0;  // When the rate will have covered them.
  bool flushing_ ABSL_GUARDED_BY(mutex_) = false;      // Even with no line, as some may be lost.
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
};

absl::StatusOr<std::unique_ptr<LineFile>> LineFile::Open(const std::string& path, Apology apology) {
  const auto writer = std::make_shared<Writer>(path, apology);
  if (absl::Status status = writer->Follow(); !status.ok()) return status;
  std::thread([writer] { writer->Run(); }).detach();
  return std::unique_ptr<LineFile>(new LineFile(writer));
}

LineFile::~LineFile() { writer_->Stop(); }

void LineFile::Append(std::string_view line, bool minor) { writer_->Append(line, minor); }

void LineFile::Flush(absl::Duration patience) { writer_->Flush(patience); }

int64_t LineFile::written() const { return writer_->written; }

int64_t LineFile::lost() const { return writer_->lost; }

}  // namespace tickgate::gateway
