#include <gtest/gtest.h>

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "gateway/registry/schema_cache.h"

namespace tickgate::gateway {
namespace {

using absl::StatusCode;

std::string Id(int number) {
  return {'\0', '\0', static_cast<char>(number >> 8), static_cast<char>(number)};
}

StatusCode Fetch(const std::map<std::string, HttpResponse>& answers) {
  return FetchSchema([&](const std::string& path) { return answers.at(path); }, Id(7))
      .status()
      .code();
}

TEST(FetchSchema, TakesOnlyTheRegistrysOwnRefusalForAVerdict) {
  const auto code = [](int status, std::string body) {
    return Fetch({{"/schemas/ids/7", {status, std::move(body)}}});
  };
  EXPECT_EQ(code(200, R"({"schema":"\"string\""})"), StatusCode::kOk);
  EXPECT_EQ(code(404, R"({"error_code":40403})"), StatusCode::kNotFound);
  EXPECT_EQ(code(403, R"({"error_code":40301})"), StatusCode::kNotFound);
  EXPECT_EQ(code(200, R"({"schema":"{"})"), StatusCode::kInvalidArgument);
  EXPECT_EQ(code(200, absl::StrCat(R"({"schema":")", std::string(1 << 20, ' '), R"(1"})")),
            StatusCode::kResourceExhausted);
  for (const int status : {200, 401, 403, 404, 429, 500}) {
    EXPECT_EQ(code(status, "<html>"), StatusCode::kUnavailable) << status;
  }
}

TEST(FetchSchema, EndsOnReferencesThatGoRound) {
  const HttpResponse looping{
      200, R"({"schema":"\"A\"","references":[{"name":"A","subject":"a/b","version":2}]})"};
  EXPECT_EQ(
      Fetch({{"/schemas/ids/7", looping}, {"/subjects/a%2Fb/versions/2?deleted=true", looping}}),
      StatusCode::kInvalidArgument);
}

struct SchemaCacheTest : testing::Test, Clock {
  int64_t NowNs() const override { return now_ns; }
  StatusCode Find(int id, std::string_view topic = "t") {
    return cache.Find(Id(id), topic, /*waits=*/true).status().code();
  }

  int64_t now_ns = 100 * kSecond;
  SchemaCache cache{*this, [] {}};
};

TEST_F(SchemaCacheTest, NamesATopicOnlyWhileItHasWaitedLong) {
  for (int i = 0; i < 3; ++i, now_ns += SchemaCache::kPatienceNs / 2) {
    EXPECT_FALSE(cache.HoldsBack("t"));
    EXPECT_EQ(Find(1), StatusCode::kUnavailable);
    cache.OnFetched(cache.NextWanted(), absl::UnavailableError("down"));
  }
  EXPECT_TRUE(cache.Holdups().at("t").ends_with("down"));
  cache.OnFetched(cache.NextWanted(), FetchedSchema());
  EXPECT_FALSE(cache.HoldsBack("t"));
  EXPECT_EQ(Find(1), StatusCode::kOk);
  EXPECT_EQ(cache.NextWanted(), "");
}

TEST_F(SchemaCacheTest, StopsAskingForAFloodAndStartsAgain) {
  int asked = 0;
  for (int id = 0; id < 1'000; ++id) {
    if (Find(id) != StatusCode::kUnavailable) continue;
    cache.OnFetched(cache.NextWanted(), absl::NotFoundError(""));
    ++asked;
  }
  EXPECT_EQ(asked, SchemaCache::kDenialsAtOnce);
  EXPECT_EQ(Find(999, "other"), StatusCode::kUnavailable);
  cache.OnFetched(cache.NextWanted(), FetchedSchema());

  // A denial stands while it is asked about again.
  now_ns += SchemaCache::kAskAgainNs;
  EXPECT_EQ(Find(0), StatusCode::kNotFound);
  cache.OnFetched(cache.NextWanted(), FetchedSchema());
  EXPECT_EQ(Find(0), StatusCode::kOk);
}

}  // namespace
}  // namespace tickgate::gateway
