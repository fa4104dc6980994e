// Keeps librdkafka from asking for leader hints (KIP-951), which it mishandles up to 2.15 at least.
//
// When one Fetch response moves a partition's leader and leaves another partition with none,
// rd_kafka_metadata_update_op indexes an array by an uninitialised number, and may crash
// (confluentinc/librdkafka#5280). It also skips a Produce response's hint that there is no leader
// (#5430). Only hints reach that function, and brokers send them only from Fetch 16 and Produce 10
// on. Without them the client asks for metadata, as it does of any broker before Kafka 3.7.
//
// No setting caps a request's version. So librdkafka is linked statically, and the linker's --wrap
// sends its choice of versions through here. If a release renames the function, the link fails.
// Once a release has the fix, delete this file and link the shared library.
#include <algorithm>
#include <cstdint>

#include "kafka/api_keys.h"

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*): the linker sets these names.
extern "C" {

int16_t __real_rd_kafka_broker_ApiVersion_supported(void* broker, int16_t api_key, int16_t least,
                                                    int16_t most, int* features);

int16_t __wrap_rd_kafka_broker_ApiVersion_supported(void* broker, int16_t api_key, int16_t least,
                                                    int16_t most, int* features) {
  if (api_key == tickgate::kafka::kFetchKey) most = std::min<int16_t>(most, 15);
  if (api_key == tickgate::kafka::kProduceKey) most = std::min<int16_t>(most, 9);
  return __real_rd_kafka_broker_ApiVersion_supported(broker, api_key, least, most, features);
}
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)
