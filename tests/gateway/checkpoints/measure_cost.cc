// Times a lone gateway's checkpoints, without a gateway: measure_cost EMPTY_FOLDER [ROWS]

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "gateway/checkpoints/checkpoints.h"

namespace tickgate::gateway {
namespace {

constexpr int kPartitions = 10;

// Option rows of about 200 bytes, in no order.
std::vector<dispatch::PartitionImage> MakeImages(int rows, int64_t first_offset, bool whole) {
  std::mt19937 random(first_offset);
  std::vector<dispatch::PartitionImage> images;
  for (int i = 0; i < kPartitions; ++i) images.push_back({.partition = {"t", i}, .whole = whole});
  for (int i = 0; i < rows; ++i) {
    const std::string root = absl::StrFormat("R%d", i % 1000);
    const auto contract = market::ParseOcc(absl::StrFormat("%s251028C%08d", root, i + 1));
    CHECK(contract);
    std::string value = absl::StrFormat(R"({"chain":"%s")", contract->symbol());
    for (const char* field : {"bid_px", "ask_px", "bid_sz", "ask_sz", "delta", "gamma", "theta",
                              "vega", "iv", "volume"}) {
      absl::StrAppendFormat(&value, R"(,"%s":%.4f)", field, random() % 1'000'000 / 1e4);
    }
    const kafka::Record record{.offset = first_offset + i, .key = root, .value = value += "}"};
    images[i % kPartitions].rows.push_back(dispatch::Row::Make(record, &*contract));
  }
  for (dispatch::PartitionImage& image : images) std::ranges::shuffle(image.rows, random);
  return images;
}

// CPU time includes RocksDB's own threads, which get two seconds to finish.
void Measure(const char* what, absl::FunctionRef<void()> step) {
  const absl::Time started = absl::Now();
  const std::clock_t cpu = std::clock();
  step();
  const double seconds = absl::ToDoubleSeconds(absl::Now() - started);
  absl::SleepFor(absl::Seconds(2));
  absl::PrintF("%-32s %5.2f s, %5.2f s of CPU\n", what, seconds,
               static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC);
}

void Run(const std::string& folder, int rows) {
  std::unique_ptr<Checkpoints> checkpoints;
  const auto open = [&] { checkpoints = Checkpoints::OpenLocal(folder).value(); };
  std::vector<dispatch::PartitionImage> images = MakeImages(rows, 0, /*whole=*/true);
  const auto save = [&] { CHECK_OK(checkpoints->Save(images, {}, absl::Minutes(10))); };
  open();
  Measure("save all rows, the first time", save);
  Measure("save all rows, none changed", save);
  images = MakeImages(rows / 10, rows, /*whole=*/false);
  Measure("save a changed tenth", save);
  images.clear();
  checkpoints.reset();
  Measure("open", open);
  Measure("load", [&] {
    for (int i = 0; i < kPartitions; ++i) images.push_back(checkpoints->Load({"t", i}, "").value());
  });
}

}  // namespace
}  // namespace tickgate::gateway

int main(int argc, char** argv) {
  int rows = 1'000'000;
  if (argc < 2 || argc > 3 || (argc == 3 && !absl::SimpleAtoi(argv[2], &rows))) {
    std::fputs("usage: measure_cost EMPTY_FOLDER [ROWS]\n", stderr);
    return 2;
  }
  tickgate::gateway::Run(argv[1], rows);
}
