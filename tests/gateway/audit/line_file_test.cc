#include "gateway/audit/line_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <string>

namespace tickgate::gateway {
namespace {

std::string Apology(int64_t lost) { return "lost " + std::to_string(lost); }

TEST(LineFile, AFullQueueLosesMinorLinesFirstAndSaysHowMany) {
  const std::string path = testing::TempDir() + "pipe";
  unlink(path.c_str());
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const int reader = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const auto file = LineFile::Open(path, &Apology).value();
  const std::string large(LineFile::kMaxQueuedBytes / 3, 'x');

  // Once a byte has come, the writer is held by the pipe and the queue is empty.
  std::string text(1, ' ');
  file->Append(large, /*minor=*/false);
  ASSERT_EQ(read(reader, text.data(), 1), 1);
  for (const bool minor : {true, true, false, false}) file->Append(large, minor);
  file->Append("last", /*minor=*/false);
  EXPECT_EQ(file->lost(), 2);

  std::array<char, 1 << 16> buffer{};
  while (!text.ends_with("last\n")) {
    const ssize_t size = read(reader, buffer.data(), buffer.size());
    ASSERT_GT(size, 0);
    text.append(buffer.data(), size);
  }
  file->Flush(absl::Minutes(1));
  close(reader);
  EXPECT_EQ(file->written(), 4);
  EXPECT_EQ(text.size(), (3 * large.size()) + 15);
  EXPECT_EQ(text.substr(large.size(), 9), "\nlost 2\nx");
}

}  // namespace
}  // namespace tickgate::gateway
