// Reads the files that people write.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tickgate {

// Moves whole characters from `bytes` to `utf8`. False at bytes that are no character.
bool ConvertUtf16(std::string& bytes, bool big_endian, std::string& utf8);

// Of at most 16 MiB.
absl::StatusOr<std::string> ReadBinaryFile(const std::string& path);

// A file of at most 16 MiB as UTF-8 with LF line ends, whether it was saved so, with a byte order
// mark, as UTF-16 or with CRLF or CR.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// A file that holds one secret, without its line end. Fails if it is empty.
absl::StatusOr<std::string> ReadSecretFile(const std::string& path);

}  // namespace tickgate
