#include "gateway/checkpoints/checkpoints.h"

#include <algorithm>
#include <random>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gateway/checkpoints/images.h"
#include "gateway/checkpoints/state_topic.h"
#include "tests/gateway/fakes.h"
#include "tests/state/support.h"

namespace tickgate::gateway {
namespace {

using checkpoint::Ledger;
using dispatch::PartitionImage;
using dispatch::RowRef;
using state::Says;

constexpr absl::Duration kPatience = absl::Seconds(30);
const kafka::TopicPartition kPartition{"t", 3};

// No value makes a tombstone.
RowRef MakeRow(std::string_view key, int64_t offset, std::optional<std::string_view> value = "{}",
               std::string_view contract = "") {
  const std::optional<market::Contract> parsed = market::ParseOcc(contract);
  const kafka::Record record{.offset = offset,
                             .time_ns = offset * 1000,
                             .epoch = 2,
                             .tombstone = !value,
                             .key = key,
                             .value = value.value_or("")};
  return dispatch::Row::Make(record, parsed ? &*parsed : nullptr);
}

PartitionImage Whole(std::vector<RowRef> rows, int64_t next_offset = 9) {
  return {.partition = kPartition,
          .topic_id = "id",
          .position = {.next_offset = next_offset, .epoch = 2},
          .complete_since_ns = 0x0102,
          .rows = std::move(rows)};
}

PartitionImage Changed(std::vector<RowRef> rows, int64_t next_offset = 9) {
  PartitionImage image = Whole(std::move(rows), next_offset);
  image.whole = false;
  return image;
}

// Every field, with the rows in order.
std::string Describe(const std::optional<PartitionImage>& image) {
  if (!image) return "nothing";
  std::multiset<std::string> rows;
  for (const RowRef& row : image->rows) {
    const kafka::Record r = row->record();
    rows.insert(absl::StrCat(r.key, "|", row->contract() ? row->contract()->symbol() : "", "|",
                             r.offset, "|", r.epoch, "|", r.time_ns, "|", r.tombstone, "|",
                             r.value));
  }
  return absl::StrCat(image->partition.topic, "/", image->partition.partition, " ", image->topic_id,
                      " ", image->position.next_offset, " ", image->position.epoch, " ",
                      image->complete_since_ns, " ", image->evicted, " ", image->whole, " ",
                      absl::StrJoin(rows, " "));
}

// A store, to which the test applies the writes as a follower of the state topic would.
class ImagesTest : public testing::Test {
 protected:
  using Writes = std::vector<std::pair<std::string, std::optional<std::string>>>;

  absl::StatusOr<Writes> Plan(const PartitionImage& image, Ledger& ledger) {
    Writes writes;
    absl::Status status = checkpoint::WriteImage(
        *store_, image, ledger, [&](std::string_view key, std::optional<std::string_view> value) {
          writes.emplace_back(key, value);
        });
    if (!status.ok()) return status;
    return writes;
  }
  void Apply(const Writes& writes) {
    state::Store::Batch batch(*store_);
    for (const auto& [key, value] : writes) value ? batch.Put(key, *value) : batch.Delete(key);
    CHECK_OK(store_->Write(batch));
  }
  Writes Save(const PartitionImage& image) {
    const Writes writes = Plan(image, ledger_).value();
    Apply(writes);
    return writes;
  }
  absl::StatusOr<PartitionImage> Read() {
    Ledger ledger;
    return checkpoint::ReadImage(*store_, kPartition, "id", ledger);
  }

  std::unique_ptr<state::Store> store_ = state::OpenOrDie("");
  Ledger ledger_;
};

TEST_F(ImagesTest, KeepsItsBytes) {
  const PartitionImage image =
      Whole({MakeRow("SPXW", 6, "{}", "SPXW251028C06875000"), MakeRow("A", 5, std::nullopt)});
  const auto bytes = [](std::string_view hex) {
    std::string out;
    CHECK(absl::HexStringToBytes(hex, &out));
    return out;
  };
  const std::string prefix = bytes("561fff1943ac7655");
  const Writes golden = {
      {prefix + "\1A", bytes("010000000000000005000000020000000000001388010000000141")},
      {prefix + "\2SPXW  251028C06875000",
       bytes("0100000000000000060000000200000000000017700000000004535058577b7d")},
      {prefix, bytes("01000000017400000003000000026964000000000000000900000002"
                     "0000000000000102000000000000000002a9f6c6765a4dafdb")}};
  EXPECT_EQ(Plan(image, ledger_).value(), golden);
  Apply(golden);
  EXPECT_EQ(Describe(Read().value()), Describe(image));
}

TEST_F(ImagesTest, AgreesWithAMapThroughRandomSavesAndLoads) {
  std::mt19937 random(1);
  std::map<unsigned, RowRef> model;
  int64_t offset = 0;
  for (int round = 0; round < 200; ++round) {
    std::map<unsigned, RowRef> changed;
    for (auto count = random() % 6; count > 0; --count) {
      const unsigned name = random() % 30;
      const std::string value(random() % 3, 'v');
      model[name] = changed[name] =
          name % 2 == 0
              ? MakeRow(std::string(name / 2, '\xff'), ++offset, value)
              : MakeRow("SPXW", ++offset, value, absl::StrCat("SPXW251028C068750", 10 + name));
    }
    const bool removed = round == 0 || (random() % 3 == 0 && model.erase(random() % 30) > 0);
    const auto rows = [&](const std::map<unsigned, RowRef>& from) {
      std::vector<RowRef> list;
      for (const auto& [name, row] : from) list.push_back(row);
      std::ranges::shuffle(list, random);
      return list;
    };
    Save(removed ? Whole(rows(model), offset + 1) : Changed(rows(changed), offset + 1));
    Ledger loaded;
    ASSERT_EQ(Describe(checkpoint::ReadImage(*store_, kPartition, "id", loaded).value()),
              Describe(Whole(rows(model), offset + 1)));
    if (random() % 4 == 0) ledger_ = loaded;
  }
}

TEST_F(ImagesTest, AWholeImageWritesOnlyTheDifference) {
  Save(Whole({MakeRow("gone", 1), MakeRow("same", 2), MakeRow("moved", 3)}));
  std::vector<std::string> written;
  for (const auto& [key, value] :
       Save(Whole({MakeRow("same", 2), MakeRow("moved", 4), MakeRow("new", 5)}))) {
    written.push_back((value ? "+" : "-") + key.substr(state::kPrefixBytes));
  }
  EXPECT_EQ(written, (std::vector<std::string>{"-\1gone", "+\1moved", "+\1new", "+"}));
}

TEST_F(ImagesTest, NoPartOfATransactionPassesForAnImage) {
  const PartitionImage before = Whole({MakeRow("gone", 1), MakeRow("moved", 2)}, 3);
  const PartitionImage after = Whole({MakeRow("moved", 3), MakeRow("new", 4)}, 5);
  for (unsigned chosen = 1; chosen < 15; ++chosen) {
    Save(before);
    const Writes writes = Plan(after, ledger_).value();
    ASSERT_EQ(writes.size(), 4U);
    for (size_t i = 0; i < writes.size(); ++i) {
      if ((chosen >> i) & 1) Apply({writes[i]});
    }
    EXPECT_TRUE(absl::IsDataLoss(Read().status())) << chosen;
  }
}

TEST_F(ImagesTest, ChangesAreRefusedOnceTheirBaseIsReplacedOrGone) {
  Save(Whole({MakeRow("A", 1)}));
  Ledger other;
  Apply(Plan(Whole({MakeRow("A", 2)}), other).value());
  EXPECT_TRUE(absl::IsAborted(Plan(Changed({MakeRow("B", 3)}), ledger_).status()));
  EXPECT_TRUE(Plan(Changed({MakeRow("B", 3)}), other).ok());

  Save(Whole({}));
  CHECK_OK(store_->Clear());
  EXPECT_TRUE(absl::IsAborted(Plan(Changed({MakeRow("B", 3)}), ledger_).status()));
}

TEST_F(ImagesTest, MalformedValuesAreRefusedAndThenOverwritten) {
  const PartitionImage image = Whole({MakeRow("A", 1)});
  for (const auto& [key, value] : Save(image)) {
    std::vector<std::string> spoiled = {*value + "x", "\2" + value->substr(1)};
    for (size_t size = 0; size < value->size(); ++size) spoiled.push_back(value->substr(0, size));
    for (const std::string& bytes : spoiled) {
      Apply({{key, bytes}});
      ASSERT_TRUE(absl::IsDataLoss(Read().status())) << absl::BytesToHexString(bytes);
      Save(image);
      ASSERT_EQ(Describe(Read().value()), Describe(image));
    }
  }
}

TEST_F(ImagesTest, ARowTooLargeToSaveCountsAsEvicted) {
  Save(Whole({MakeRow("A", 1), MakeRow("B", 2)}));
  Save(Changed({MakeRow("A", 3, std::string(checkpoint::kMaxRowBytes + 1, 'x'))}));
  Save(Changed({MakeRow("B", 4)}));
  PartitionImage expected = Whole({MakeRow("B", 4)});
  expected.evicted = true;
  EXPECT_EQ(Describe(Read().value()), Describe(expected));
}

class LoneGatewayTest : public testing::Test {
 protected:
  absl::Status Open() {
    checkpoints_.reset();
    auto opened = options_.group.empty() ? Checkpoints::OpenLocal(options_.state_dir)
                                         : Checkpoints::OpenShared(options_, "member", admin_);
    if (!opened.ok()) return opened.status();
    checkpoints_ = *std::move(opened);
    return absl::OkStatus();
  }
  absl::Status Save(const std::vector<PartitionImage>& images) {
    return checkpoints_->Save(images, {}, kPatience);
  }

  state::ScratchFolder folder_;
  Options options_{.state_dir = folder_.path()};
  FakeAdmin admin_;
  std::unique_ptr<Checkpoints> checkpoints_;
};

TEST_F(LoneGatewayTest, HasNoCheckpointsWithoutAFolder) {
  options_.state_dir = "";
  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_EQ(checkpoints_, nullptr);
}

TEST_F(LoneGatewayTest, GoesOnFromWhatItLoaded) {
  PartitionImage neighbour = Whole({MakeRow("Z", 1)});
  neighbour.partition.partition = 4;
  neighbour.evicted = true;
  ASSERT_EQ(Open(), absl::OkStatus());
  ASSERT_EQ(Save({Whole({MakeRow("A", 1), MakeRow("B", 2)}), neighbour}), absl::OkStatus());

  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_EQ(Describe(checkpoints_->Load(kPartition, "another id")), "nothing");
  EXPECT_EQ(Describe(checkpoints_->Load({"t", 5}, "id")), "nothing");
  EXPECT_TRUE(absl::IsAborted(Save({Changed({MakeRow("B", 9)}, 10)})));
  ASSERT_TRUE(checkpoints_->Load(kPartition, "id"));
  ASSERT_EQ(Save({Changed({MakeRow("B", 9)}, 10)}), absl::OkStatus());

  ASSERT_EQ(Open(), absl::OkStatus());
  EXPECT_EQ(Describe(checkpoints_->Load(kPartition, "id")),
            Describe(Whole({MakeRow("A", 1), MakeRow("B", 9)}, 10)));
  EXPECT_EQ(Describe(checkpoints_->Load(neighbour.partition, "id")), Describe(neighbour));
}

TEST_F(LoneGatewayTest, ItsFolderIsForeignToAGroup) {
  ASSERT_EQ(Open(), absl::OkStatus());
  options_.group = "prod";
  EXPECT_TRUE(Says(Open(), R"(holds "checkpoints of a lone gateway", not "checkpoints of the )"
                           R"(gateway group prod")"));
}

TEST(StateTopicTest, NamesAreLegalAndDistinct) {
  EXPECT_EQ(StateTopicName("prod-eu"), "tickgate.state.prod-eu");
  EXPECT_EQ(StateTopicName("prod_eu"), "tickgate.state.prod-eu.a2bfc290bbaa3ccb");
  EXPECT_NE(StateTopicName("prod.eu"), StateTopicName("prod_eu"));
  EXPECT_LE(StateTopicName(std::string(1000, 'g')).size(), 249U);
  EXPECT_NE(StateTopicName(std::string(1000, 'g')), StateTopicName(std::string(1001, 'g')));
}

}  // namespace
}  // namespace tickgate::gateway
