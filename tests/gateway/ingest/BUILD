load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "ingest_test",
    size = "small",
    srcs = [
        "cluster_watch_test.cc",
        "ownership_test.cc",
        "topic_ledger_test.cc",
    ],
    data = ["//tests/simulation:tsan.supp"],
    deps = [
        "//gateway/ingest",
        "//tests/gateway:fakes",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)
