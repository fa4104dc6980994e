load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "feed_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//cli/feed",
        "//kafka",
        "//market",
        "//market/simulator",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:zlib",
    ],
)
