load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "ops_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//gateway/ops",
        "@conda//:gtest",
    ],
)
