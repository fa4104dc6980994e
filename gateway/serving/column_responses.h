#pragma once

#include <deque>

#include "dispatch/stream.h"

namespace tickgate::gateway {

// Appends the response to `out` with its typed updates turned into columns: as several responses,
// each with the positions that it advances, if the columns do not fit in one.
void AppendAsColumns(dispatch::Response response, dispatch::Budget& budget,
                     std::deque<dispatch::Response>& out);

}  // namespace tickgate::gateway
