load("@rules_cc//cc:defs.bzl", "cc_library")

# Topics, their kinds and typed fields, and the symbols and times in their records.
cc_library(
    name = "topics",
    srcs = [
        "occ.cc",
        "spellings.cc",
        "timestamp.cc",
        "topic.cc",
    ],
    hdrs = [
        "input.h",
        "occ.h",
        "parsed.h",
        "schema_source.h",
        "spellings.h",
        "timestamp.h",
        "topic.h",
        "writer_schemas.h",
    ],
    visibility = ["//market:__subpackages__"],
    deps = ["@conda//:absl"],
)

# The topics, and the only way in to decoding/.
cc_library(
    name = "market",
    srcs = [
        "encoder.cc",
        "intake.cc",
        "payload_key.cc",
    ],
    hdrs = [
        "encoder.h",
        "intake.h",
        "payload_key.h",
    ],
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//dispatch:__subpackages__",
        "//gateway:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":topics",
        "//base:text",
        "//base:wire",
        "//market/decoding",
        "@conda//:absl",
    ],
)
