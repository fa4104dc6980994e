#include "state/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tickgate::state {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLabelFile = "LABEL";
constexpr const char* kLabelDraft = "LABEL.new";
constexpr const char* kTemporaryFile = "TEMPORARY";
constexpr std::string_view kTemporaryStem = "tickgate-temporary-state-";
constexpr std::string_view kFormatName = "tickgate store ";
constexpr std::string_view kFormat = "tickgate store 1";
constexpr size_t kMaxLabelFileBytes = size_t{256} << 10;

std::string LastError() { return std::error_code(errno, std::generic_category()).message(); }

std::vector<fs::path> List(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    entries.push_back(it->path());
  }
  return entries;
}

}  // namespace

Folder::Folder(fs::path path, bool temporary) : path_(std::move(path)), temporary_(temporary) {}

Folder::~Folder() {
  std::error_code ignored;
  if (temporary_) fs::remove_all(path_, ignored);
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<std::unique_ptr<Folder>> Folder::Claim(const std::string& path,
                                                      std::string_view label) {
  std::error_code error;
  std::unique_ptr<Folder> folder;
  if (path.empty()) {
    const fs::path parent = fs::temp_directory_path(error);
    std::string name = parent / absl::StrCat(kTemporaryStem, "XXXXXX");
    if (error || mkdtemp(name.data()) == nullptr) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot create a temporary state folder: ", error ? error.message() : LastError(),
          "; name a state folder, or set TMPDIR"));
    }
    RemoveAbandoned(parent);
    folder.reset(new Folder(name, /*temporary=*/true));
  } else {
    folder.reset(new Folder(path, /*temporary=*/false));
    fs::create_directories(path, error);
    if (error) {
      return absl::FailedPreconditionError(
          folder->Describe("cannot be created: " + error.message()));
    }
  }

  absl::Status status = folder->Lock();
  if (!status.ok()) return status;
  status = fs::exists(folder->path_ / kLabelFile, error) ? folder->CheckLabel(label)
                                                         : folder->WriteLabel(label);
  if (!status.ok()) return status;
  if (folder->temporary_) std::ofstream(folder->path_ / kTemporaryFile).close();
  return folder;
}

std::string Folder::Describe(std::string_view predicate) const {
  return absl::StrCat("state folder ", absl::Utf8SafeCEscape(path_.string()), " ", predicate);
}

absl::Status Folder::Lock() {
  descriptor_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) {
    return absl::FailedPreconditionError(Describe("cannot be opened: " + LastError()));
  }
  // Where a file system cannot lock folders, RocksDB's own lock still keeps a second writer out.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::FailedPreconditionError(
        Describe("is locked by another process; give each process a folder of its own"));
  }
  return absl::OkStatus();
}

absl::Status Folder::CheckLabel(std::string_view label) const {
  std::ifstream file(path_ / kLabelFile, std::ios::binary);
  if (!file) return absl::FailedPreconditionError(Describe("cannot be read: " + LastError()));
  std::string text(kMaxLabelFileBytes, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(file.gcount());

  const std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
  const auto quote = [](std::string_view line) {
    return absl::StrCat("\"", absl::CEscape(line.substr(0, 200)), "\"");
  };
  if (lines[0].starts_with(kFormatName) && lines[0] != kFormat) {
    return absl::FailedPreconditionError(
        Describe(absl::StrCat("has the format ", quote(lines[0]), " and this version reads ",
                              quote(kFormat), "; choose another folder, or remove this one")));
  }
  if (lines[0] != kFormat || lines.size() != 3) {
    return absl::DataLossError(
        Describe("is damaged: its LABEL file is unreadable; remove the folder to start afresh"));
  }
  if (lines[1] != absl::CEscape(label)) {
    return absl::FailedPreconditionError(Describe(absl::StrCat(
        "holds ", quote(lines[1]), ", not ", quote(label), "; choose another folder")));
  }
  return absl::OkStatus();
}

absl::Status Folder::WriteLabel(std::string_view label) const {
  std::error_code error;
  for (const fs::path& entry : List(path_, error)) {
    // A fresh volume has lost+found, and a crash in this function leaves the draft.
    if (entry.filename() == "lost+found" || entry.filename() == kLabelDraft) continue;
    return absl::FailedPreconditionError(Describe(
        absl::StrCat("holds other files, such as \"", absl::CEscape(entry.filename().string()),
                     "\"; choose an empty one")));
  }
  if (error) return absl::FailedPreconditionError(Describe("cannot be read: " + error.message()));

  const std::string text = absl::StrCat(kFormat, "\n", absl::CEscape(label), "\n");
  const int file = openat(descriptor_, kLabelDraft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (file >= 0) errno = ENOSPC;  // The cause of a short write, which sets none.
  const bool written = file >= 0 && write(file, text.data(), text.size()) == std::ssize(text) &&
                       fsync(file) == 0 &&
                       renameat(descriptor_, kLabelDraft, descriptor_, kLabelFile) == 0;
  const std::string cause = LastError();
  if (file >= 0) close(file);
  return written ? absl::OkStatus()
                 : absl::FailedPreconditionError(Describe("cannot be written: " + cause));
}

// A temporary folder gets its TEMPORARY file only once it is locked, so one that has the file and
// no lock has lost its process.
void Folder::RemoveAbandoned(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::path& entry : List(parent, ignored)) {
    if (!entry.filename().string().starts_with(kTemporaryStem)) continue;
    const int folder = open(entry.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) continue;
    struct stat about{};
    if (fstat(folder, &about) == 0 && about.st_uid == geteuid() &&
        faccessat(folder, kTemporaryFile, F_OK, 0) == 0 && flock(folder, LOCK_EX | LOCK_NB) == 0) {
      fs::remove_all(entry, ignored);
    }
    close(folder);
  }
}

}  // namespace tickgate::state
