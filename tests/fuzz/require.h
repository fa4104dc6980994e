// The fuzz targets' one assertion.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <source_location>

namespace tickgate::fuzz {

inline void Require(bool condition, std::source_location where = std::source_location::current()) {
  if (condition) return;
  std::fprintf(stderr, "%s:%u: requirement failed\n", where.file_name(), where.line());
  std::abort();
}

}  // namespace tickgate::fuzz
