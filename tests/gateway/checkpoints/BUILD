load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

cc_test(
    name = "checkpoints_test",
    size = "small",
    srcs = ["checkpoints_test.cc"],
    deps = [
        "//gateway/checkpoints",
        "//kafka",
        "//market",
        "//state",
        "//tests/gateway:fakes",
        "//tests/state:support",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_binary(
    name = "measure_cost",
    testonly = True,
    srcs = ["measure_cost.cc"],
    deps = [
        "//gateway/checkpoints",
        "//market",
        "@conda//:absl",
    ],
)
