#include "state/follower.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "state/bookmark.h"

namespace tickgate::state {
namespace {

constexpr absl::Duration kRequestTimeout = absl::Seconds(2);
constexpr absl::Duration kPollTimeout = absl::Milliseconds(500);
constexpr absl::Duration kRetryPause = absl::Milliseconds(500);
constexpr absl::Duration kLongestWait = absl::Milliseconds(200);
constexpr size_t kBatchBytes = size_t{1} << 20;
constexpr size_t kMaxGoals = 64;

// The ends of the partitions, as the brokers gave them at some time after `asked_at`.
struct Goal {
  uint64_t ticket = 0;  // Reaching it answers the calls of CatchUp up to this one.
  absl::Time asked_at;
  std::vector<int64_t> ends;
};

int64_t After(absl::Duration wait) { return MonotonicNs() + absl::ToInt64Nanoseconds(wait); }

// To a caller of CatchUp, brokers that do not answer are a reason to keep waiting.
absl::Status Unanswered(std::string_view cause) { return absl::DeadlineExceededError(cause); }

absl::StatusOr<std::vector<int64_t>> AllKnown(absl::StatusOr<std::vector<int64_t>> offsets) {
  if (!offsets.ok()) return Unanswered(offsets.status().message());
  if (std::ranges::count(*offsets, kafka::Admin::kUnknown) > 0) {
    return Unanswered("a partition has no leader");
  }
  return offsets;
}

class TopicFollower final : public Follower, kafka::Reader::Sink {
 public:
  TopicFollower(Store& store, kafka::Admin& admin, ReaderFactory make_reader, Options options)
      : store_(store),
        admin_(admin),
        make_reader_(std::move(make_reader)),
        options_(std::move(options)),
        batch_(store),
        thread_([this] { Run(); }) {}

  ~TopicFollower() override {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
      if (to_interrupt_ != nullptr) to_interrupt_->Interrupt();
      changed_.NotifyAll();
    }
    thread_.join();
  }

  absl::StatusOr<Store::View> CatchUp(absl::FunctionRef<absl::Duration()> time_left) override {
    const MutexLock lock(mutex_);
    const uint64_t ticket = ++issued_;
    changed_.NotifyAll();
    if (to_interrupt_ != nullptr) to_interrupt_->Interrupt();
    for (absl::Duration left = time_left();
         reached_ < ticket && failed_ < ticket && left > absl::ZeroDuration(); left = time_left()) {
      changed_.WaitUntil(mutex_, After(std::min(left, kLongestWait)));
    }
    // Under the lock, so that the store cannot be emptied in between.
    if (reached_ >= ticket) return store_.Read();
    if (!fault_.ok()) return fault_;
    return absl::DeadlineExceededError(absl::StrCat("still reading topic ", options_.topic));
  }

 private:
  void Run() {
    while (!stopping_) {
      const uint64_t ticket = issued_;
      const absl::Status status = Step(ticket);
      if (status.ok() || stopping_) continue;
      Report(status, ticket);
      if (!absl::IsDeadlineExceeded(status)) Disconnect();
      next_survey_ = absl::InfinitePast();
      const MutexLock lock(mutex_);
      const int64_t retry_ns = After(kRetryPause);
      // A topic may be absent for long, so it is looked for seldom unless somebody asks.
      const int64_t unasked_ns =
          absl::IsNotFound(status) ? After(options_.survey_interval) : retry_ns;
      while (!stopping_ && changed_.WaitUntil(mutex_, issued_ > ticket ? retry_ns : unasked_ns)) {
      }
    }
  }

  absl::Status Step(uint64_t ticket) {
    if (reader_ == nullptr || ticket > surveyed_ || absl::Now() >= next_survey_) {
      if (absl::Status status = Survey(ticket); !status.ok()) {
        // One partition without a leader must not stop the others.
        if (reader_ == nullptr || !absl::IsDeadlineExceeded(status)) return status;
        const absl::Status read = Read();
        return read.ok() ? status : read;
      }
      if (absl::Status status = Advance(); !status.ok()) return status;
    }
    return Read();
  }

  // Asks the brokers what the topic is now, starts over if need be, and sets a goal.
  absl::Status Survey(uint64_t ticket) {
    const absl::Time now = absl::Now();
    const absl::StatusOr<kafka::TopicInfo> topic = DescribeTopic();
    if (!topic.ok()) return topic.status();
    std::vector<kafka::TopicPartition> partitions;
    partitions.reserve(topic->partitions);
    for (int32_t i = 0; i < topic->partitions; ++i) partitions.push_back({options_.topic, i});
    if (stopping_) return absl::CancelledError();
    auto ends = AllKnown(admin_.HighWatermarks(partitions, kRequestTimeout));
    if (!ends.ok()) return ends.status();

    if (reader_ == nullptr) {
      if (absl::Status status = LoadBookmark(); !status.ok()) return status;
    }
    if (const std::string_view reason = WhyStartOver(*topic, *ends, now); !reason.empty()) {
      if (absl::Status status = StartOver(reason); !status.ok()) return status;
    }
    if (bookmark_.positions.empty()) {
      bookmark_ = {.topic = options_.topic, .topic_id = topic->id, .current_at = now};
    }
    if (absl::Status status = Connect(partitions); !status.ok()) return status;

    if (goals_.empty()) progress_at_ = now;
    if (goals_.size() == kMaxGoals) goals_.pop_back();  // The new one answers its callers too.
    goals_.push_back({.ticket = ticket, .asked_at = now, .ends = *std::move(ends)});
    surveyed_ = ticket;
    next_survey_ = now + options_.survey_interval;
    if (now - progress_at_ <= options_.stall_timeout) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat(
        "nothing has arrived for ", absl::FormatDuration(options_.stall_timeout),
        "; check the right to read it, and look for a transaction that was left open"));
  }

  absl::StatusOr<kafka::TopicInfo> DescribeTopic() {
    const absl::StatusOr<kafka::ClusterInfo> cluster =
        admin_.Describe({.named = {options_.topic}}, kRequestTimeout);
    if (!cluster.ok()) return Unanswered(cluster.status().message());
    const auto topic = std::ranges::find(cluster->topics, options_.topic, &kafka::TopicInfo::name);
    if (topic == cluster->topics.end() || topic->partitions == 0) {
      return absl::NotFoundError("it does not exist");
    }
    return *topic;
  }

  absl::Status LoadBookmark() {
    const absl::StatusOr<std::optional<std::string>> stored = store_.GetBookmark();
    if (!stored.ok()) return stored.status();
    bookmark_ = {};
    if (!stored->has_value()) return absl::OkStatus();
    std::optional<Bookmark> bookmark = DecodeBookmark(**stored);
    if (!bookmark) return StartOver("the store's bookmark is unreadable");
    bookmark_ = *std::move(bookmark);
    return absl::OkStatus();
  }

  // Empty if reading may go on from the bookmark.
  std::string_view WhyStartOver(const kafka::TopicInfo& topic, const std::vector<int64_t>& ends,
                                absl::Time now) const {
    if (bookmark_.positions.empty()) return "";
    if (bookmark_.topic != topic.name) return "the store holds another topic";
    if (bookmark_.topic_id != topic.id || bookmark_.positions.size() > ends.size()) {
      return "it was recreated";
    }
    for (size_t i = 0; i < bookmark_.positions.size(); ++i) {
      if (bookmark_.positions[i].next_offset > ends[i]) return "it was truncated";
    }
    if (now - bookmark_.current_at > options_.max_absence) {
      return "the store is older than the topic's tombstones";
    }
    return "";
  }

  absl::Status StartOver(std::string_view reason) {
    LOG(WARNING) << "Reading topic " << options_.topic << " again from its beginning: " << reason;
    Disconnect();
    bookmark_ = {};
    return store_.Clear();
  }

  // Has the reader fetch every partition: from the bookmark, or else from its beginning.
  absl::Status Connect(const std::vector<kafka::TopicPartition>& partitions) {
    if (bookmark_.positions.size() < partitions.size()) {
      if (stopping_) return absl::CancelledError();
      const auto begins = AllKnown(admin_.BeginOffsets(partitions, kRequestTimeout));
      if (!begins.ok()) return begins.status();
      for (size_t i = bookmark_.positions.size(); i < partitions.size(); ++i) {
        bookmark_.positions.push_back({.next_offset = (*begins)[i]});
      }
    }
    if (reader_ == nullptr) {
      absl::StatusOr<std::unique_ptr<kafka::Reader>> reader = make_reader_();
      if (!reader.ok()) return reader.status();
      reader_ = *std::move(reader);
      const MutexLock lock(mutex_);
      to_interrupt_ = reader_.get();
    }
    std::vector<kafka::Reader::Assignment> added;
    for (auto i = static_cast<uint32_t>(passed_.size()); i < partitions.size(); ++i) {
      added.push_back({.partition = partitions[i], .from = bookmark_.positions[i], .tag = i});
      passed_.push_back(bookmark_.positions[i].next_offset);
    }
    return added.empty() ? absl::OkStatus() : reader_->Assign(added);
  }

  // Forgets all that is not in the store. A new reader also has no stale idea of the topic.
  void Disconnect() {
    {
      const MutexLock lock(mutex_);
      to_interrupt_ = nullptr;
      reached_ = 0;
    }
    reader_.reset();
    batch_.Clear();
    has_records_ = false;
    passed_.clear();
    goals_.clear();
  }

  absl::Status Read() {
    applied_ = absl::OkStatus();
    lost_ = "";
    reader_->Poll(std::min(kPollTimeout, options_.survey_interval), *this);
    if (!lost_.empty()) return StartOver(lost_);
    return applied_.ok() ? Advance() : absl::InternalError(applied_.message());
  }

  // Writes what was read, and answers those who waited for it.
  absl::Status Advance() {
    // A later goal may be nearer than an earlier one, after a truncation.
    std::optional<Goal> reached;
    for (auto goal = goals_.rbegin(); goal != goals_.rend(); ++goal) {
      if (!HasPassed(*goal)) continue;
      reached = std::move(*goal);
      goals_.erase(goals_.begin(), goal.base());
      break;
    }
    if (!reached && !has_records_) return absl::OkStatus();
    const absl::Time now = absl::Now();
    if (reached) bookmark_.current_at = reached->asked_at;
    progress_at_ = now;
    // A quiet topic needs its bookmark renewed too, or the store would come to look old.
    if (has_records_ || now - written_at_ > options_.max_absence / 100) {
      has_records_ = false;
      batch_.SetBookmark(EncodeBookmark(bookmark_));
      if (absl::Status status = store_.Write(batch_); !status.ok()) return status;
      written_at_ = now;
    }
    if (reached && std::exchange(logged_, absl::StatusCode::kOk) != absl::StatusCode::kOk) {
      LOG(INFO) << "Following topic " << options_.topic << " again";
    }
    const MutexLock lock(mutex_);
    if (reached) reached_ = reached->ticket;
    fault_ = absl::OkStatus();
    failed_ = 0;
    if (reached) changed_.NotifyAll();
    return absl::OkStatus();
  }

  bool HasPassed(const Goal& goal) const {
    for (size_t i = 0; i < goal.ends.size(); ++i) {
      if (passed_[i] < goal.ends[i]) return false;
    }
    return true;
  }

  void Report(const absl::Status& status, uint64_t ticket) {
    const bool unanswered = absl::IsDeadlineExceeded(status);
    if (unanswered) progress_at_ = absl::Now();
    const MutexLock lock(mutex_);
    fault_ = absl::Status(status.code(), absl::StrCat("cannot follow topic ", options_.topic, ": ",
                                                      status.message()));
    LOG_IF(WARNING, std::exchange(logged_, status.code()) != status.code()) << fault_.message();
    if (!unanswered) failed_ = ticket;
    changed_.NotifyAll();
  }

  bool OnRecord(uint32_t tag, const kafka::Record& record) override {
    applied_.Update(options_.apply(record, batch_));
    bookmark_.positions[tag] = {.next_offset = record.offset + 1, .epoch = record.epoch};
    passed_[tag] = record.offset + 1;
    has_records_ = true;
    return applied_.ok() && batch_.bytes() < kBatchBytes;
  }
  void OnEnd(uint32_t tag, int64_t next_offset) override { passed_[tag] = next_offset; }
  void OnOutOfRange(uint32_t /*tag*/) override { lost_ = "the store's position is not in it"; }
  void OnTruncated(uint32_t /*tag*/, int64_t /*end_offset*/) override {
    lost_ = "it was truncated";
  }

  Store& store_;
  kafka::Admin& admin_;
  const ReaderFactory make_reader_;
  const Options options_;

  Mutex mutex_;
  CondVar changed_;
  kafka::Reader* to_interrupt_ ABSL_GUARDED_BY(mutex_) = nullptr;  // `reader_`, for other threads.
  uint64_t reached_ ABSL_GUARDED_BY(mutex_) = 0;  // Calls of CatchUp up to this one are caught up,
  uint64_t failed_ ABSL_GUARDED_BY(mutex_) = 0;   // and those up to this one have met `fault_`.
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);
  // Callers change these under the mutex.
  std::atomic<uint64_t> issued_ = 0;
  std::atomic<bool> stopping_ = false;

  // The thread's own.
  std::unique_ptr<kafka::Reader> reader_;
  Store::Batch batch_;
  Bookmark bookmark_;            // As it will be once `batch_` is written.
  std::vector<int64_t> passed_;  // Like its positions, but past transaction markers too.
  bool has_records_ = false;
  absl::Status applied_;
  std::string_view lost_;  // Why the reader cannot go on.
  std::deque<Goal> goals_;
  uint64_t surveyed_ = 0;
  absl::Time next_survey_;
  absl::Time progress_at_;
  absl::Time written_at_;
  absl::StatusCode logged_ = absl::StatusCode::kOk;  // The fault, until a goal is reached.

  std::thread thread_;
};

}  // namespace

std::unique_ptr<Follower> Follower::Start(Store& store, kafka::Admin& admin,
                                          ReaderFactory make_reader, Options options) {
  return std::make_unique<TopicFollower>(store, admin, std::move(make_reader), std::move(options));
}

}  // namespace tickgate::state
