// FORMAT_COLUMNS, made from typed updates because that is what members relay.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tickgate::dispatch {

// Turns a leading part of `updates`, which are typed elements of SubscribeResponse.updates, into
// elements of SubscribeResponse.columns, and appends those to `out`. Takes as many updates as fit
// in `max_bytes` of output, and at least one. Returns the number of bytes of `updates` taken.
// There is one element for each topic or, `in_order`, for each run of one topic's updates.
size_t AppendColumns(std::string_view updates, size_t max_bytes, std::string& out,
                     bool in_order = false);

}  // namespace tickgate::dispatch
