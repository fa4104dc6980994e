#pragma once

#include <string>
#include <string_view>

namespace tickgate::gateway {

// "equity.*" as "market_data.equity.*". A pattern gets a prefix only if it then, and only then,
// matches a standard topic.
std::string FullTopicPattern(std::string_view pattern);

}  // namespace tickgate::gateway
