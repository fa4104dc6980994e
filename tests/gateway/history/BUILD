load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "history_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = ["version_1.sst"],
    deps = [
        "//dispatch/sources",
        "//gateway/cache",
        "//gateway/history",
        "//tests/gateway:fakes",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
