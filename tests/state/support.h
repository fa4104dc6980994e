// What the tests of stores share.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "gtest/gtest.h"
#include "state/store.h"

namespace tickgate::state {

class ScratchFolder {
 public:
  ScratchFolder() { CHECK(mkdtemp(path_.data()) != nullptr); }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = testing::TempDir() + "state-test-XXXXXX";
};

// While it lives, no file of this process grows beyond `bytes`.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{.rlim_cur = bytes, .rlim_max = before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

inline std::unique_ptr<Store> OpenOrDie(const std::string& path) {
  absl::StatusOr<std::unique_ptr<Store>> store = Store::Open({.path = path, .label = "tests"});
  CHECK_OK(store);
  return *std::move(store);
}

using Entries = std::map<std::string, std::string>;

inline Entries ScanAll(Store::View view, std::string_view start) {
  Entries entries;
  CHECK_OK(view.Scan(
      start, [&](std::string_view key, std::string_view value) { entries.emplace(key, value); }));
  return entries;
}

inline testing::AssertionResult Says(const absl::Status& status, std::string_view words) {
  if (status.message().find(words) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the status is " << status;
}

}  // namespace tickgate::state
