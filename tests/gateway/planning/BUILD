load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "planning_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//gateway/calls",
        "//gateway/planning",
        "//tests/gateway:fakes",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
