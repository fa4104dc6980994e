// The CPU time from one record's payload to its encoded update.
#include <benchmark/benchmark.h>

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/wire.h"
#include "bench/decode/minimal_decoder.h"
#include "market/encoder.h"
#include "market/writer_schemas.h"
#include "tests/market/one_schema.h"

namespace tickgate::bench {
namespace {

constexpr std::string_view kTbboTopic = "market_data.equity.tbbo";
constexpr std::string_view kOptionTopic = "market_data.options.snaps_1s";
constexpr int64_t kTime = 1'761'661'800'123'456'789;

// What varies from one record to the next.
struct Draw {
  int64_t time;
  int cents;
  int size;
  char side;

  double price(int ticks = 0) const { return (cents + ticks) / 100.0; }
};

std::string CleanTbbo(const Draw& d) {
  return absl::StrFormat(
      R"({"symbol":"AAPL","ts_event":%d,"ts_recv":%d,"price":%.2f,"size":%d,"side":"%c",)"
      R"("bid_px":%.2f,"ask_px":%.2f,"bid_sz":%d,"ask_sz":%d,"sequence":%d})",
      d.time, d.time + 40'000, d.price(), d.size, d.side, d.price(-1), d.price(1), d.size + 300,
      d.size + 700, d.cents * 31);
}

std::string OddTbbo(const Draw& d) {
  return absl::StrFormat(
      R"({"Symbol": "AAPL", "Timestamp": "2025-10-28 09:30:00.%09d-04:00", "Price": "%.2f", )"
      R"("Size": %d.0, "Aggressor_Side": "%s", "Bid": "%.2f", "Ask": "%.2f", "Bid_Size": NaN, )"
      R"("Ask_Size": "%d", "Venue": "XNAS\/Q"})",
      d.time % 1'000'000'000, d.price(), d.size, d.side == 'B' ? "buy" : "sell", d.price(-1),
      d.price(1), d.size + 700);
}

std::string DatabentoTbbo(const Draw& d) {
  return absl::StrFormat(
      R"({"ts_recv":"%d","hd":{"ts_event":"%d","rtype":1,"publisher_id":2,"instrument_id":38},)"
      R"("action":"T","side":"%c","depth":0,"price":"%d0000000","size":%d,"flags":130,)"
      R"("ts_in_delta":16500,"sequence":%d,"levels":[{"bid_px":"%d0000000","ask_px":"%d0000000",)"
      R"("bid_sz":%d,"ask_sz":%d,"bid_ct":3,"ask_ct":5}],"symbol":"AAPL"})",
      d.time + 40'000, d.time, d.side, d.cents, d.size, d.cents * 31, d.cents - 1, d.cents + 1,
      d.size + 300, d.size + 700);
}

std::string CleanOption(const Draw& d) {
  const char side = d.side == 'B' ? 'C' : 'P';
  return absl::StrFormat(
      R"({"symbol":"SPXW","chain":"SPXW  251028%c%05d000","strike":%d.0,"put_or_call":"%c",)"
      R"("ts_event":%d,"price":%.2f,"bid_px":%.2f,"ask_px":%.2f,"volume":%d,"iv":0.%d,)"
      R"("delta":0.%d,"gamma":0.00%d,"open_interest":%d})",
      side, d.size, d.size, side, d.time, d.price(), d.price(-10), d.price(10), d.size, d.size,
      d.size, d.size % 97, d.size + 300);
}

constexpr std::string_view kAvroTbbo = R"({"type":"record","name":"Tbbo","fields":[
    {"name":"symbol","type":"string"}, {"name":"ts_event","type":"long"},
    {"name":"ts_recv","type":"long"}, {"name":"price","type":"double"},
    {"name":"size","type":"int"}, {"name":"side","type":"string"},
    {"name":"bid_px","type":"double"}, {"name":"ask_px","type":"double"},
    {"name":"bid_sz","type":"int"}, {"name":"ask_sz","type":"int"},
    {"name":"sequence","type":"long"}]})";

// The same record as CleanTbbo, like the next.
std::string AvroTbbo(const Draw& d) {
  using market::AvroDouble, market::AvroLong, market::AvroText;
  return absl::StrCat(market::kFrame, AvroText("AAPL"), AvroLong(d.time), AvroLong(d.time + 40'000),
                      AvroDouble(d.price()), AvroLong(d.size), AvroText({&d.side, 1}),
                      AvroDouble(d.price(-1)), AvroDouble(d.price(1)), AvroLong(d.size + 300),
                      AvroLong(d.size + 700), AvroLong(int64_t{d.cents} * 31));
}

constexpr std::string_view kProtobufTbbo = R"(syntax = "proto3"; message Tbbo {
    string symbol = 1; int64 ts_event = 2; int64 ts_recv = 3; double price = 4; int32 size = 5;
    string side = 6; double bid_px = 7; double ask_px = 8; int32 bid_sz = 9; int32 ask_sz = 10;
    int64 sequence = 11; })";

std::string ProtobufTbbo(const Draw& d) {
  std::array<char, 256> bytes{};
  Wire wire(bytes.data() + 1);  // After the index of the file's first message.
  wire.Bytes(1, "AAPL");
  wire.Int(2, d.time);
  wire.Int(3, d.time + 40'000);
  wire.Double(4, d.price());
  wire.Int(5, d.size);
  wire.Bytes(6, {&d.side, 1});
  wire.Double(7, d.price(-1));
  wire.Double(8, d.price(1));
  wire.Int(9, d.size + 300);
  wire.Int(10, d.size + 700);
  wire.Int(11, int64_t{d.cents} * 31);
  return absl::StrCat(market::kFrame, std::string_view(bytes.data(), wire.at()));
}

// Enough different records that the branch predictor cannot learn them.
class Records {
 public:
  Records(std::string_view key, std::string (*write)(const Draw&)) {
    std::mt19937_64 random(key.size());
    const auto draw = [&](int low, int high) {
      return std::uniform_int_distribution(low, high)(random);
    };
    payloads_.resize(kCount);
    for (std::string& payload : payloads_) {
      const int64_t time = kTime + draw(0, 800'000'000);
      payload = write({time, draw(2'000, 99'000), draw(1, 5'000), "AB"[draw(0, 1)]});
      const size_t size = payload.size();
      payload.append(market::kPayloadPadding, ' ');
      inputs_.push_back({.partition = 7,
                         .epoch = 0,
                         .offset = 1'000'000 + std::ssize(inputs_),
                         .time_ns = time,
                         .key = key,
                         .payload = {payload.data(), size},
                         .route = {.symbol = key}});
    }
  }

  const std::vector<market::Input>& inputs() const { return inputs_; }

  // Times `encode(input, out)`, a record an iteration.
  template <typename Encode>
  void Time(benchmark::State& state, Encode encode) const {
    std::string out;
    size_t next = 0;
    for ([[maybe_unused]] auto iteration : state) {
      if (next % 256 == 0) out.clear();
      encode(inputs_[next++ % kCount], out);
      benchmark::DoNotOptimize(out.data());
    }
    state.counters["payload_bytes"] = static_cast<double>(inputs_[0].payload.size());
  }

 private:
  static constexpr size_t kCount = 16'384;

  std::vector<std::string> payloads_;
  std::vector<market::Input> inputs_;
};

market::Schema SchemaOf(std::string_view topic) {
  return {std::string(topic), market::DefaultSettings(topic)};
}

void Tbbo(benchmark::State& state, std::string (*write)(const Draw&)) {
  const market::Schema schema = SchemaOf(kTbboTopic);
  market::Encoder encoder;
  market::Faults faults = 0;
  Records("AAPL", write).Time(state, [&](const market::Input& input, std::string& out) {
    faults |= encoder.AppendTyped(schema, input, out).faults;
  });
  if (faults != 0) state.SkipWithError("a record did not decode");
}

void TbboBinary(benchmark::State& state, std::string (*write)(const Draw&), std::string_view text,
                decltype(market::ParseAvroSchema) parse) {
  market::TopicSettings settings = market::DefaultSettings(kTbboTopic);
  settings.schemas = std::make_shared<market::OneSchema>(
      parse(std::array{market::SchemaText{"", std::string(text)}}));
  const market::Schema schema(std::string(kTbboTopic), settings);
  const Records records("AAPL", write);
  const Records json("AAPL", CleanTbbo);
  market::Encoder encoder;
  std::string expected;
  std::string actual;
  for (const market::Input& input : json.inputs()) encoder.AppendTyped(schema, input, expected);
  for (const market::Input& input : records.inputs()) encoder.AppendTyped(schema, input, actual);
  if (actual != expected) return state.SkipWithError("the updates are not those of the JSON");
  records.Time(state, [&](const market::Input& input, std::string& out) {
    encoder.AppendTyped(schema, input, out);
  });
}

void TbboMinimal(benchmark::State& state) {
  const market::Schema schema = SchemaOf(kTbboTopic);
  const Records records("AAPL", CleanTbbo);
  MinimalDecoder minimal;
  market::Encoder encoder;
  std::string expected;
  std::string actual;
  for (const market::Input& input : records.inputs()) {
    encoder.AppendTyped(schema, input, expected);
    minimal.Append(kTbboTopic, input, actual);
  }
  if (actual != expected) return state.SkipWithError("the two decoders disagree");
  records.Time(state, [&](const market::Input& input, std::string& out) {
    minimal.Append(kTbboTopic, input, out);
  });
}

void TbboRaw(benchmark::State& state) {
  const market::Schema schema = SchemaOf(kTbboTopic);
  Records("AAPL", CleanTbbo).Time(state, [&](const market::Input& input, std::string& out) {
    market::Encoder::AppendRaw(schema, input, out);
  });
}

void Option(benchmark::State& state, bool typed) {
  const market::Schema schema = SchemaOf(kOptionTopic);
  market::Encoder encoder;
  bool failed = false;
  Records("SPXW", CleanOption).Time(state, [&](market::Input input, std::string& out) {
    const auto contract = encoder.FindContract(schema, input.key, input.payload);
    input.contract = contract ? &*contract : nullptr;
    failed |= !contract || (typed && encoder.AppendTyped(schema, input, out).faults != 0);
  });
  if (failed) state.SkipWithError("a record did not decode");
}

BENCHMARK(TbboMinimal)->Name("tbbo_minimal_decoder");
BENCHMARK_CAPTURE(Tbbo, clean, CleanTbbo)->Name("tbbo_clean");
BENCHMARK_CAPTURE(Tbbo, odd, OddTbbo)->Name("tbbo_odd_forms");
BENCHMARK_CAPTURE(Tbbo, databento, DatabentoTbbo)->Name("tbbo_databento");
BENCHMARK_CAPTURE(TbboBinary, avro, AvroTbbo, kAvroTbbo, market::ParseAvroSchema)
    ->Name("tbbo_avro");
BENCHMARK_CAPTURE(TbboBinary, protobuf, ProtobufTbbo, kProtobufTbbo, market::ParseProtobufSchema)
    ->Name("tbbo_protobuf");
BENCHMARK(TbboRaw)->Name("tbbo_raw");
BENCHMARK_CAPTURE(Option, typed, true)->Name("option_clean");
BENCHMARK_CAPTURE(Option, contract, false)->Name("option_contract_only");

}  // namespace
}  // namespace tickgate::bench

BENCHMARK_MAIN();
