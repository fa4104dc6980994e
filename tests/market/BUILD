load("@rules_cc//cc:defs.bzl", "cc_test")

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
