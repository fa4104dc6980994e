load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

cc_test(
    name = "kafka_test",
    size = "small",
    srcs = glob(["*_test.cc"]) + ["broker_fixture.h"],
    deps = [
        "//kafka",
        "//kafka:config",
        "//kafka:record",
        "//kafka:tokens",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

# Driven by test_real_broker.py.
cc_binary(
    name = "probe",
    srcs = ["probe.cc"],
    deps = [
        "//kafka",
        "//kafka:config",
        "//kafka:record",
        "@conda//:absl",
    ],
)
