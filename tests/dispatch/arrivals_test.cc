#include "dispatch/lanes/arrivals.h"

#include "gtest/gtest.h"

namespace tickgate::dispatch {
namespace {

// Offset 5 arrived between seconds 100 and 101, and is read at second 112.
int64_t AgeInSeconds(int64_t stamped_second) {
  Arrivals arrivals;
  arrivals.Note(5, 100 * kSecond);
  arrivals.Note(9, 101 * kSecond);
  return arrivals.AgeNs(5, stamped_second * kSecond, 112 * kSecond) / kSecond;
}

TEST(ArrivalsTest, ARecordsOwnTimeCountsOnlyIfItCanBeTrue) {
  EXPECT_EQ(AgeInSeconds(101), 11);
  EXPECT_EQ(AgeInSeconds(3), 12);
  EXPECT_EQ(AgeInSeconds(110), 12);
  EXPECT_EQ(AgeInSeconds(900), 12);
}

}  // namespace
}  // namespace tickgate::dispatch
