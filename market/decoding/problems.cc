#include "market/decoding/problems.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tickgate::market {
namespace {

constexpr int kMaxListed = 8;
constexpr size_t kExcerptBytes = 48;

}  // namespace

void Problems::Add(Fault fault, std::string_view message) {
  Count(fault);
  if (absl::StrContains(text_, message)) return;
  if (++count_ <= kMaxListed) {
    absl::StrAppend(&text_, text_.empty() ? "" : " | ", message);
  } else if (count_ == kMaxListed + 1) {
    text_ += " | and more";
  }
}

void Problems::AddMember(std::string_view name, std::string_view problem, Fault fault) {
  Add(fault, absl::StrCat("member ", Excerpt(name), ": ", problem));
}

std::string Excerpt(std::string_view bytes) {
  return absl::StrCat("\"", absl::CHexEscape(bytes.substr(0, kExcerptBytes)),
                      bytes.size() > kExcerptBytes ? "\"..." : "\"");
}

}  // namespace tickgate::market
