#include "cli/feed/payload_splitter.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace tickgate::cli {
namespace {

using Lines = std::vector<std::string>;

// "LINE PAYLOAD" for each payload, then "LINE ERROR" if there is one.
Lines SplitInPieces(std::string_view bytes, size_t piece_size) {
  PayloadSplitter splitter(AsUtf8([&] {
    const std::string_view piece = bytes.substr(0, piece_size);
    bytes.remove_prefix(piece.size());
    return piece;
  }));
  Lines lines;
  while (true) {
    const auto payload = splitter.Next();
    if (payload.ok() && !payload->has_value()) return lines;
    lines.push_back(
        absl::StrCat(splitter.line(), " ", payload.ok() ? **payload : payload.status().message()));
    if (!payload.ok()) return lines;
  }
}

// However the bytes arrive, the result must be the same.
Lines Split(std::string_view bytes) {
  const Lines whole = SplitInPieces(bytes, bytes.size());
  for (const size_t size : {1, 3, 7}) EXPECT_EQ(SplitInPieces(bytes, size), whole) << size;
  return whole;
}

std::string Gzip(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string Utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes.push_back(static_cast<char>(big_endian ? unit >> 8 : unit));
    bytes.push_back(static_cast<char>(big_endian ? unit : unit >> 8));
  }
  return bytes;
}

TEST(PayloadSplitterTest, TakesLinesHoweverTheyEnd) {
  const Lines expected = {R"(1 {"a": 1})", R"(3 { "a":NaN })"};
  EXPECT_EQ(Split("{\"a\": 1}\n\n{ \"a\":NaN }\n"), expected);
  EXPECT_EQ(Split("\xef\xbb\xbf{\"a\": 1}\r\n \t\r\n\xef\xbb\xbf{ \"a\":NaN }"), expected);
  EXPECT_EQ(Split("{\"a\": 1},\r\r{ \"a\":NaN }\r"), expected);
  EXPECT_EQ(Split(""), Lines());
  EXPECT_EQ(Split("[]\n"), Lines());
}

TEST(PayloadSplitterTest, TakesArraysAndKeepsEachElementsBytes) {
  EXPECT_EQ(Split("[\n {\"a\": [{}, {}],\r\n  \"b\": {}},\n {}\n]"),
            (Lines{"2 {\"a\": [{}, {}],\r\n  \"b\": {}}", "4 {}"}));
}

TEST(PayloadSplitterTest, IgnoresBracesInStrings) {
  EXPECT_EQ(Split(R"({"a":"}\"{","b":"\\"}{})"), (Lines{R"(1 {"a":"}\"{","b":"\\"})", "1 {}"}));
}

TEST(PayloadSplitterTest, NamesTheLineWhereABrokenRecordBegins) {
  for (const char* cut : {R"({"a":1)", R"({"a":1,)", R"({"a":)", R"({"a":[)"}) {
    EXPECT_EQ(Split(absl::StrCat("{}\n", cut, "\n{}\n{}\n")),
              (Lines{"1 {}", "2 the JSON object is not closed"}));
  }
  EXPECT_EQ(Split("\n{\"a\":\"x\n{}"), Lines{"2 a string is not closed"});
  EXPECT_EQ(Split("[{},\n"), (Lines{"1 {}", "2 the JSON array is not closed"}));
  EXPECT_EQ(SplitInPieces("{}\nsymbol,price\n", 99),
            (Lines{"1 {}", "2 expected a JSON object, but found: symbol,price"}));
}

TEST(PayloadSplitterTest, BoundsAPayload) {
  EXPECT_EQ(SplitInPieces("{" + std::string(PayloadSplitter::kMaxPayloadBytes, ' '), 1 << 20),
            Lines{"1 the JSON object is larger than 16 MiB"});
}

TEST(TextSourceTest, UnpacksGzipFilesAndTheirConcatenation) {
  EXPECT_EQ(Split(Gzip("{}\n") + Gzip("") + Gzip("{ }")), (Lines{"1 {}", "2 { }"}));
  // Output that fills the buffer exactly, and several times over.
  for (const size_t size : {65536, 300'000}) {
    EXPECT_EQ(Split(Gzip(std::string(size - 2, ' ') + "{}")), Lines{"1 {}"});
  }
}

TEST(TextSourceTest, GivesWhatPrecedesDamageAndThenFails) {
  std::string packed = Gzip("{}\r\n");
  EXPECT_EQ(Split(packed.substr(0, packed.size() - 1)),
            (Lines{"1 {}", "2 the gzip data is cut short"}));
  packed[packed.size() - 5] ^= 1;
  EXPECT_EQ(Split(packed), (Lines{"1 {}", "2 the gzip data is damaged: incorrect data check"}));
  EXPECT_EQ(Split(Gzip("{}\r\n") + "{}\n"),
            (Lines{"1 {}", "2 the gzip data is damaged: incorrect header check"}));
  EXPECT_EQ(Split(Utf16(u"{}\xDC00{}", false)),
            (Lines{"1 {}", "1 the UTF-16 text is damaged or cut short"}));
}

TEST(TextSourceTest, ReadsUtf16) {
  const Lines expected = {"1 {\"\u00e9\":\"\u20ac\U0001F600\"}"};
  for (const bool big_endian : {false, true}) {
    const std::u16string text = u"{\"\u00e9\":\"\u20ac\U0001F600\"}\r\n";
    EXPECT_EQ(Split(Utf16(text, big_endian)), expected);
    EXPECT_EQ(Split(Gzip(Utf16(u"\ufeff" + text, big_endian))), expected);
    EXPECT_EQ(Split(Utf16(u"{}", big_endian) + "x"),
              (Lines{"1 {}", "1 the UTF-16 text is damaged or cut short"}));
  }
}

TEST(TextSourceTest, SaysHowToUnpackOtherFormats) {
  EXPECT_NE(Split("\x28\xb5\x2f\xfd....").front().find("zstd -dc"), std::string::npos);
}

}  // namespace
}  // namespace tickgate::cli
