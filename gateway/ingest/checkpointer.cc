#include "gateway/ingest/checkpointer.h"

#include <utility>
#include <vector>

#include "absl/log/log.h"

namespace tickgate::gateway {

void Checkpointer::Save(const kafka::GroupGeneration& generation, absl::Duration timeout) {
  const std::unique_lock lock(saving_, absl::ToChronoMilliseconds(timeout / 2));
  if (!lock) {
    LOG(WARNING) << "A checkpoint was left out, as the one before it is still being saved; the "
                    "records since that one will be read from Kafka again";
    return;
  }
  std::vector<dispatch::PartitionImage> images;
  for (const dispatch::PartitionState& state : lanes_.States()) {
    if (!share_.Has(*state.partition)) continue;
    if (auto image = lanes_.TakeImage(*state.partition)) images.push_back(*std::move(image));
  }
  if (images.empty()) return;
  if (checkpoints_.Save(images, generation, timeout).ok()) {
    ++saved_;
    return;
  }
  ++failed_;
  // All of them, for the cause may be that the state topic is gone.
  for (dispatch::Lane& lane : lanes_.all()) lane.ForgetImages();
}

}  // namespace tickgate::gateway
