#include "gateway/checkpoints/checkpoints.h"

#include <atomic>
#include <map>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "gateway/checkpoints/images.h"
#include "gateway/checkpoints/state_topic.h"
#include "kafka/reader.h"
#include "state/follower.h"
#include "state/store.h"

namespace tickgate::gateway {
namespace {

using checkpoint::Ledger;
using dispatch::PartitionImage;
using Images = std::span<const PartitionImage>;

// What both kinds share: checkpoints are read from a local store.
class StoredCheckpoints : public Checkpoints {
 public:
  std::optional<PartitionImage> Load(const kafka::TopicPartition& partition,
                                     const std::string& topic_id) final {
    Ledger ledger;
    absl::StatusOr<PartitionImage> image =
        checkpoint::ReadImage(*store_, partition, topic_id, ledger);
    TakeLedger(partition);
    if (image.ok()) {
      KeepLedger(partition, std::move(ledger));
      return *std::move(image);
    }
    LOG_IF(WARNING, !absl::IsNotFound(image.status()))
        << "Restoring " << partition.topic << "/" << partition.partition
        << " from the look-back, because its checkpoint cannot be used: "
        << image.status().message();
    return std::nullopt;
  }

  absl::Status Save(Images images, const kafka::GroupGeneration& generation,
                    absl::Duration timeout) final {
    if (images.empty()) return absl::OkStatus();
    absl::Status status = Write(images, generation, absl::Now() + timeout);
    if (absl::IsAborted(status)) {  // An ordinary part of a rebalance.
      LOG(INFO) << "Checkpoint put off: " << status.message();
    } else if (failing_.exchange(!status.ok()) == status.ok()) {
      LOG_IF(INFO, status.ok()) << "Checkpoints are being saved again";
      LOG_IF(WARNING, !status.ok())
          << "Cannot save checkpoints, so rows will be restored from an older one or from the "
          << "look-back: " << status.message();
    }
    return status;
  }

 protected:
  explicit StoredCheckpoints(std::unique_ptr<state::Store> store) : store_(std::move(store)) {}

  virtual absl::Status Write(Images images, const kafka::GroupGeneration& generation,
                             absl::Time deadline) = 0;

  state::Store& store() { return *store_; }

  // A save holds a partition's ledger, and gives it back only if it succeeds.
  Ledger TakeLedger(const kafka::TopicPartition& partition) {
    const MutexLock lock(mutex_);
    auto taken = ledgers_.extract(partition);
    return taken ? std::move(taken.mapped()) : Ledger();
  }
  // One that Load has made meanwhile stays, for the next image will build on that.
  void KeepLedger(const kafka::TopicPartition& partition, Ledger ledger) {
    const MutexLock lock(mutex_);
    ledgers_.try_emplace(partition, std::move(ledger));
  }
  // Frees the ledgers of checkpoints that another member has replaced. Fails if one has vanished,
  // so that the caller saves it again even if its partition is quiet.
  absl::Status DropStaleLedgers() {
    absl::Status status;
    const MutexLock lock(mutex_);
    std::erase_if(ledgers_, [&](const auto& entry) {
      const auto header = checkpoint::ReadHeader(*store_, entry.first);
      if (header.ok() && header->has_value()) return (*header)->digest != entry.second.digest();
      status.Update(header.ok() ? absl::AbortedError("earlier checkpoints are gone from the topic")
                                : header.status());
      return true;
    });
    return status;
  }

 private:
  const std::unique_ptr<state::Store> store_;
  std::atomic<bool> failing_ = false;
  Mutex mutex_;
  std::map<kafka::TopicPartition, Ledger> ledgers_ ABSL_GUARDED_BY(mutex_);
};

// A lone gateway's: written straight to its store.
class LocalCheckpoints final : public StoredCheckpoints {
 public:
  explicit LocalCheckpoints(std::unique_ptr<state::Store> store)
      : StoredCheckpoints(std::move(store)) {}

  absl::Status Sync(absl::Duration /*timeout*/) override { return absl::OkStatus(); }

 private:
  absl::Status Write(Images images, const kafka::GroupGeneration& /*generation*/,
                     absl::Time deadline) override {
    absl::Status result;
    for (const PartitionImage& image : images) {
      result.Update(absl::Now() < deadline ? WriteOne(image)
                                           : absl::DeadlineExceededError("the time ran out"));
    }
    result.Update(store().Sync());
    return result;
  }

  absl::Status WriteOne(const PartitionImage& image) {
    Ledger ledger = TakeLedger(image.partition);
    state::Store::Batch batch(store());
    absl::Status status = checkpoint::WriteImage(
        store(), image, ledger, [&](std::string_view key, std::optional<std::string_view> value) {
          value ? batch.Put(key, *value) : batch.Delete(key);
        });
    if (status.ok()) status = store().Write(batch);
    if (status.ok()) KeepLedger(image.partition, std::move(ledger));
    return status;
  }
};

absl::Status CopyRecord(const kafka::Record& record, state::Store::Batch& batch) {
  if (record.key.size() >= state::kPrefixBytes) {
    record.tombstone ? batch.Delete(record.key) : batch.Put(record.key, record.value);
  }
  return absl::OkStatus();
}

int64_t EstimateBytes(const PartitionImage& image) {
  int64_t bytes = 0;
  for (const dispatch::RowRef& row : image.rows) bytes += 80 + std::ssize(row->record().value);
  return bytes;
}

// A group member's: written to the state topic, which the store follows.
class SharedCheckpoints final : public StoredCheckpoints {
 public:
  SharedCheckpoints(std::unique_ptr<state::Store> owned_store, const kafka::ClientConfig& config,
                    const std::string& topic, const std::string& member_name, kafka::Admin& admin)
      : StoredCheckpoints(std::move(owned_store)),
        topic_(topic),
        admin_(admin),
        writer_(config, topic, member_name),
        follower_(state::Follower::Start(
            store(), admin,
            [config] { return kafka::Reader::Create(config, {.client_id = "tickgate-state"}); },
            {.topic = topic, .apply = CopyRecord, .max_absence = kStateTombstoneRetention / 2})) {}

  absl::Status Sync(absl::Duration timeout) override {
    return follower_->CatchUp(timeout).status();
  }

 private:
  absl::Status Write(Images images, const kafka::GroupGeneration& generation,
                     absl::Time deadline) override {
    // The broker would not fence a commit that names no generation.
    if (generation.id < 0 || generation.member_id.empty()) {
      return absl::AbortedError("this gateway is not a member of its group just now");
    }
    // Images are written as changes to the store, so it must hold every earlier save. From here on
    // nobody else can save these partitions without ending `generation`.
    absl::Status status = Sync(deadline - absl::Now());
    if (absl::IsNotFound(status)) {
      status = EnsureStateTopic(admin_, topic_, deadline);
      if (status.ok()) status = Sync(deadline - absl::Now());
    }
    // Many small transactions rather than one long one, which would hold up every other member.
    absl::Status skipped = status.ok() ? DropStaleLedgers() : absl::OkStatus();
    while (status.ok() && !images.empty()) {
      size_t count = 1;
      int64_t bytes = EstimateBytes(images[0]);
      for (; count < images.size(); ++count) {
        const int64_t more = EstimateBytes(images[count]);
        if (bytes + more >= StateTopicWriter::kTransactionBytes) break;
        bytes += more;
      }
      status = Transact(images.first(count), bytes, generation, deadline, skipped);
      images = images.subspan(count);
    }
    if (status.ok()) return skipped;
    return {status.code(), absl::StrCat("topic ", topic_, ": ", status.message())};
  }

  // An image whose base is gone is left out, and noted in `skipped`.
  absl::Status Transact(Images images, int64_t bytes, const kafka::GroupGeneration& generation,
                        absl::Time deadline, absl::Status& skipped) {
    if (absl::Status status = writer_.Begin(bytes, deadline); !status.ok()) return status;
    std::vector<kafka::PartitionPosition> positions;
    std::vector<Ledger> ledgers;
    for (const PartitionImage& image : images) {
      Ledger ledger = TakeLedger(image.partition);
      absl::Status status = checkpoint::WriteImage(
          store(), image, ledger, [&](std::string_view key, std::optional<std::string_view> value) {
            writer_.Send(key, value);
          });
      if (absl::IsAborted(status)) {
        skipped.Update(status);
        continue;
      }
      if (!status.ok()) {
        writer_.Abort();
        return status;
      }
      positions.push_back({.partition = image.partition, .position = image.position});
      ledgers.push_back(std::move(ledger));
    }
    if (positions.empty()) {
      writer_.Abort();
      return absl::OkStatus();
    }
    absl::Status status = writer_.Commit(generation, positions, deadline);
    for (size_t i = 0; status.ok() && i < positions.size(); ++i) {
      KeepLedger(positions[i].partition, std::move(ledgers[i]));
    }
    return status;
  }

  const std::string topic_;
  kafka::Admin& admin_;
  StateTopicWriter writer_;
  const std::unique_ptr<state::Follower> follower_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Checkpoints>> Checkpoints::OpenLocal(const std::string& folder) {
  if (folder.empty()) return nullptr;
  auto store = state::Store::Open({.path = folder, .label = "checkpoints of a lone gateway"});
  if (!store.ok()) return store.status();
  return std::make_unique<LocalCheckpoints>(*std::move(store));
}

absl::StatusOr<std::unique_ptr<Checkpoints>> Checkpoints::OpenShared(const Options& options,
                                                                     const std::string& member_name,
                                                                     kafka::Admin& admin) {
  auto store = state::Store::Open(
      {.path = options.state_dir,
       .label = absl::StrCat("checkpoints of the gateway group ", options.group)});
  if (!store.ok()) return store.status();
  const std::string topic = StateTopicName(options.group);
  const absl::Status status = EnsureStateTopic(admin, topic, absl::Now() + options.connect_timeout);
  LOG_IF(WARNING, !status.ok()) << "Cannot create the state topic " << topic
                                << ", and will try again at each checkpoint: " << status.message();
  return std::make_unique<SharedCheckpoints>(*std::move(store), options.kafka, topic, member_name,
                                             admin);
}

}  // namespace tickgate::gateway
