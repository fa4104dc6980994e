load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "config_test",
    size = "small",
    srcs = ["config_test.cc"],
    deps = [
        "//base:text",
        "//base:values",
        "//gateway/config",
        "//gateway/config:environment",
        "//gateway/config:kafka_settings",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
