#include "gateway/cache/segment_files.h"

#include <algorithm>
#include <set>
#include <system_error>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace tickgate::gateway {
namespace {

namespace fs = std::filesystem;

// Left free for checkpoints, or a quarter of a smaller disk.
constexpr uintmax_t kReserveBytes = uintmax_t{1} << 30;

}  // namespace

fs::path SegmentFiles::PathOf(int64_t number) const {
  return folder_ / absl::StrFormat("%010d.sst", number);
}

void SegmentFiles::Load(const std::function<void(int64_t, const Manifest&)>& visit) {
  std::error_code error;
  std::error_code ignored;
  std::set<int64_t, std::greater<>> numbers;
  for (fs::directory_iterator it(folder_, error), end; !error && it != end; it.increment(error)) {
    int64_t number = 0;
    if (it->path().extension() == ".new") fs::remove(it->path(), ignored);
    if (absl::SimpleAtoi(it->path().stem().string(), &number) && it->path() == PathOf(number))
      numbers.insert(number);
  }
  if (!numbers.empty()) next_number_ = *numbers.begin() + 1;
  for (const int64_t number : numbers) {
    const auto file = state::SortedFile::Open(PathOf(number));
    const absl::StatusOr<Manifest> manifest = file.ok() ? ReadManifest(**file) : file.status();
    if (!manifest.ok()) {
      OnFailure(number, manifest.status());
      fs::remove(PathOf(number), ignored);
      continue;
    }
    const uintmax_t bytes = fs::file_size(PathOf(number), error);
    Add(number, error ? 0 : static_cast<int64_t>(bytes), *manifest);
    visit(number, *manifest);
  }
}

void SegmentFiles::Add(int64_t number, int64_t bytes, const Manifest& manifest) {
  int64_t latest_ns = 0;
  for (const Manifest::Run& run : manifest.runs())
    latest_ns = std::max(latest_ns, run.max_time_ns());
  // Neither a wrong clock nor a lack of records decides when it leaves.
  if (latest_ns == 0 || latest_ns > manifest.written_ns()) latest_ns = manifest.written_ns();
  const MutexLock lock(mutex_);
  files_[number] = {bytes, latest_ns};
  bytes_ += bytes;
}

absl::StatusOr<std::pair<int64_t, Manifest>> SegmentFiles::Write(
    const SegmentBuilder& builder, int64_t wall_ns, SegmentBuilder::IsCurrent is_current) {
  std::error_code ignored;
  fs::create_directory(folder_, ignored);
  const int64_t number = next_number_++;
  absl::StatusOr<SegmentBuilder::Written> written =
      builder.Write(PathOf(number), wall_ns, is_current);
  if (!written.ok()) {
    OnFailure(number, written.status());
    return written.status();
  }
  Add(number, written->bytes, written->manifest);
  return std::pair(number, std::move(written->manifest));
}

absl::StatusOr<std::shared_ptr<state::SortedFile>> SegmentFiles::Open(int64_t number) {
  MutexLock lock(mutex_);
  auto found = files_.find(number);
  if (found != files_.end() && found->second.open != nullptr) return found->second.open;
  lock.Unlock();
  auto file = state::SortedFile::Open(PathOf(number));
  lock.Lock();
  found = files_.find(number);
  if (found == files_.end()) return absl::NotFoundError("it has been removed");
  if (!file.ok()) return file;
  found->second.open = *file;
  opened_.push_back(number);
  if (opened_.size() > kMaxOpen) {
    if (found = files_.find(opened_.front()); found != files_.end()) found->second.open = nullptr;
    opened_.pop_front();
  }
  return file;
}

void SegmentFiles::Remove(int64_t number) {
  MutexLock lock(mutex_);
  const auto removed = files_.extract(number);
  if (!removed) return;
  bytes_ -= removed.mapped().bytes;
  lock.Unlock();
  std::error_code ignored;
  fs::remove(PathOf(number), ignored);
}

bool SegmentFiles::HasRoom(int64_t bytes) const {
  std::error_code error;
  const fs::space_info disk = fs::space(folder_.parent_path(), error);
  if (!error && disk.available < std::min(kReserveBytes, disk.capacity / 4) + bytes) return false;
  const MutexLock lock(mutex_);
  return bytes_ + bytes <= limit_ && files_.size() < kMaxFiles;
}

std::optional<std::pair<int64_t, int64_t>> SegmentFiles::Oldest() const {
  const MutexLock lock(mutex_);
  const auto oldest =
      std::ranges::min_element(files_, {}, [](const auto& one) { return one.second.latest_ns; });
  if (oldest == files_.end()) return std::nullopt;
  return std::pair(oldest->first, oldest->second.latest_ns);
}

int64_t SegmentFiles::bytes() const {
  const MutexLock lock(mutex_);
  return bytes_;
}

void SegmentFiles::OnFailure(int64_t number, const absl::Status& status) {
  ++failures_;
  LOG_EVERY_N_SEC(WARNING, 10) << "the history cache cannot use "
                               << absl::Utf8SafeCEscape(PathOf(number).string()) << " ("
                               << status.message() << "); its records will be read from Kafka";
}

}  // namespace tickgate::gateway
