load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "one_schema",
    hdrs = ["one_schema.h"],
    visibility = ["//bench/decode:__pkg__"],
    deps = ["//market"],
)

cc_test(
    name = "market_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["//docs:payloads.md"],
    env_inherit = ["TICKGATE_TEST_DATA"],
    deps = [
        "//market",
        "//market/decoding",
        "//market/simulator",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:zlib",
    ],
)
