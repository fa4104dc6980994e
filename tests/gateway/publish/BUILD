load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "publish_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//base:clock",
        "//gateway/publish",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
