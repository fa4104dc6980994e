#pragma once

#include <string>
#include <vector>

#include "gateway/planning/discovery.h"

namespace tickgate::gateway {

// A notice for each of the symbols that has no row, and for each of the fields that no record has
// been seen to have, with near matches that the principal may see. If the request `goes_by_time`,
// also for each topic with bad Kafka times. As the functions of discovery.h.
void FindUnknownNames(Inquiry inquiry, const dispatch::Partitions& partitions,
                      const std::vector<std::string>& symbols, std::vector<std::string> fields,
                      bool goes_by_time, Inquiry::Then<std::vector<v1::Notice>> then);

}  // namespace tickgate::gateway
