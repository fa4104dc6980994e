load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "config_test",
    size = "small",
    srcs = ["config_test.cc"],
    deps = [
        "//gateway/config",
        "//gateway/config:kafka_settings",
        "//gateway/config:values",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
