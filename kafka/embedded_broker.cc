#include "kafka/embedded_broker.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "kafka/handle.h"

namespace tickgate::kafka {
namespace {

using Cluster = Owned<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy>;

constexpr int32_t kBrokerId = 1;

class MockBroker final : public EmbeddedBroker {
 public:
  MockBroker(std::unique_ptr<Handle> handle, Cluster cluster)
      : handle_(std::move(handle)),
        cluster_(std::move(cluster)),
        address_(rd_kafka_mock_cluster_bootstraps(cluster_.get())) {
    rd_kafka_mock_group_initial_rebalance_delay_ms(cluster_.get(), 0);
  }

  const std::string& address() const override { return address_; }

  absl::Status CreateTopic(const std::string& name, int32_t partitions) override {
    if (partitions < 1) return absl::InvalidArgumentError("a topic needs a partition");
    const auto code = rd_kafka_mock_topic_create(cluster_.get(), name.c_str(), partitions, 1);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
    return {code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ? absl::StatusCode::kAlreadyExists
                                                           : absl::StatusCode::kInternal,
            absl::StrCat("cannot create ", name, ": ", rd_kafka_err2str(code))};
  }

  void SetUp(bool up) override {
    (up ? rd_kafka_mock_broker_set_up : rd_kafka_mock_broker_set_down)(cluster_.get(), kBrokerId);
  }

 private:
  const std::unique_ptr<Handle> handle_;  // It connects to nothing, but a cluster needs one.
  const Cluster cluster_;
  const std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<EmbeddedBroker>> EmbeddedBroker::Start() {
  auto handle = Handle::Open(RD_KAFKA_PRODUCER, {}, {}, {});
  if (!handle.ok()) return handle.status();
  Cluster cluster(rd_kafka_mock_cluster_new((*handle)->get(), 1));
  if (cluster == nullptr) {
    return absl::UnavailableError("the embedded broker cannot listen on loopback");
  }
  return std::make_unique<MockBroker>(*std::move(handle), std::move(cluster));
}

}  // namespace tickgate::kafka
