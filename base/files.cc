#include "base/files.h"

#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <locale>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace tickgate {
namespace {

constexpr size_t kMaxFileBytes = size_t{16} << 20;

}  // namespace

// The standard library's converter needs no modules at run time, as glibc's iconv does.
bool ConvertUtf16(std::string& bytes, bool big_endian, std::string& utf8) {
  using Converter = std::codecvt<char16_t, char8_t, std::mbstate_t>;
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (big_endian != (std::endian::native == std::endian::big)) {
    for (char16_t& unit : units) unit = __builtin_bswap16(unit);
  }
  std::u8string text(3 * units.size(), 0);
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  const auto result = std::use_facet<Converter>(std::locale::classic())
                          .out(state, units.data(), units.data() + units.size(), read, text.data(),
                               text.data() + text.size(), written);
  bytes.erase(0, 2 * (read - units.data()));
  utf8.append(text.data(), written);
  return result != Converter::error;
}

absl::StatusOr<std::string> ReadBinaryFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "rbe"), fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path));
  std::string text;
  std::array<char, 8192> buffer{};
  while (feof(file.get()) == 0) {
    text.append(buffer.data(), fread(buffer.data(), 1, buffer.size(), file.get()));
    if (ferror(file.get()) != 0) {
      return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path));
    }
    if (text.size() > kMaxFileBytes) {
      return absl::InvalidArgumentError(absl::StrCat(path, " is larger than 16 MiB"));
    }
  }
  return text;
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  absl::StatusOr<std::string> read = ReadBinaryFile(path);
  if (!read.ok()) return read;
  std::string& text = *read;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    std::string bytes = std::exchange(text, "");
    if (!ConvertUtf16(bytes, bytes[0] == '\xFE', text) || !bytes.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(path, " is damaged UTF-16; save it as UTF-8"));
    }
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is not text; save it as UTF-8"));
  }
  return absl::StrReplaceAll(text, {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::string> ReadSecretFile(const std::string& path) {
  absl::StatusOr<std::string> text = ReadTextFile(path);
  if (!text.ok()) return text;
  while (text->ends_with('\n')) text->pop_back();
  if (text->empty()) return absl::InvalidArgumentError(absl::StrCat(path, " is empty"));
  return text;
}

}  // namespace tickgate
