#pragma once

#include <deque>

#include "dispatch/streams/responder.h"

namespace tickgate::dispatch {

// Appends the response to `out` with its typed updates turned into columns: as several responses,
// each with the positions that it advances, if the columns do not fit in one. Streams that send the
// same chunks share the result. An update whose columns would pass `max_update_bytes` loses its
// body.
void AppendAsColumns(Response response, size_t max_update_bytes, Budget& budget,
                     std::deque<Response>& out, bool in_order = false);

}  // namespace tickgate::dispatch
