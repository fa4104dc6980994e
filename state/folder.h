#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tickgate::state {

// A store's folder, labelled with its purpose and locked for as long as this lives.
class Folder {
 public:
  // Creates and labels `path` if it is absent or empty. One that is locked or holds anything else
  // is refused and left untouched. An empty `path` gives a temporary folder, which is removed with
  // the result or, after a crash, when the next one is made.
  static absl::StatusOr<std::unique_ptr<Folder>> Claim(const std::string& path,
                                                       std::string_view label);
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  const std::filesystem::path& path() const { return path_; }
  // "state folder PATH", then `predicate`.
  std::string Describe(std::string_view predicate) const;

 private:
  Folder(std::filesystem::path path, bool temporary);

  absl::Status Lock();
  absl::Status CheckLabel(std::string_view label) const;
  absl::Status WriteLabel(std::string_view label) const;
  static void RemoveAbandoned(const std::filesystem::path& parent);

  const std::filesystem::path path_;
  const bool temporary_;
  int descriptor_ = -1;
};

}  // namespace tickgate::state
