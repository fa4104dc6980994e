// The keys of a segment.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "state/bytes.h"

namespace tickgate::gateway::keys {

inline constexpr std::string_view kManifest = "m";
// A block's key has so many bytes before its symbol, and after.
inline constexpr size_t kHeadBytes = 5;
inline constexpr size_t kTailBytes = 9;

inline std::string Start(char kind, uint32_t run, std::string_view symbol) {
  std::string key(1, kind);
  state::AppendInt(key, run);
  return key.append(symbol);
}

inline std::string Summary(uint32_t run, std::string_view root) { return Start('s', run, root); }
inline std::string Contracts(uint32_t run, std::string_view root) { return Start('c', run, root); }
// Of the blocks of all symbols that start so.
inline std::string Blocks(uint32_t run, std::string_view prefix) { return Start('b', run, prefix); }

inline std::string Block(uint32_t run, std::string_view symbol, int64_t last_offset) {
  std::string key = Blocks(run, symbol) + '\0';
  state::AppendInt(key, last_offset);
  return key;
}

inline std::string_view SymbolOf(std::string_view block) {
  return block.substr(kHeadBytes, block.size() - kHeadBytes - kTailBytes);
}

inline int64_t LastOffsetOf(std::string_view block) {
  return state::FieldReader(block.substr(block.size() - sizeof(int64_t))).Int<int64_t>();
}

}  // namespace tickgate::gateway::keys
