from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    OP_UNSPECIFIED: _ClassVar[Op]
    OP_EQ: _ClassVar[Op]
    OP_NE: _ClassVar[Op]
    OP_LT: _ClassVar[Op]
    OP_LE: _ClassVar[Op]
    OP_GT: _ClassVar[Op]
    OP_GE: _ClassVar[Op]
    OP_IN: _ClassVar[Op]
    OP_NOT_IN: _ClassVar[Op]

class Format(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    FORMAT_UNSPECIFIED: _ClassVar[Format]
    FORMAT_TYPED: _ClassVar[Format]
    FORMAT_RAW: _ClassVar[Format]
    FORMAT_COLUMNS: _ClassVar[Format]

class OnSlow(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    ON_SLOW_UNSPECIFIED: _ClassVar[OnSlow]
    ON_SLOW_CATCH_UP: _ClassVar[OnSlow]
    ON_SLOW_CONFLATE: _ClassVar[OnSlow]
    ON_SLOW_DISCONNECT: _ClassVar[OnSlow]

class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    PHASE_UNSPECIFIED: _ClassVar[Phase]
    PHASE_SNAPSHOT: _ClassVar[Phase]
    PHASE_REPLAY: _ClassVar[Phase]
    PHASE_LIVE: _ClassVar[Phase]

class NoticeKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    NOTICE_KIND_UNSPECIFIED: _ClassVar[NoticeKind]
    NOTICE_KIND_SUBSCRIBED: _ClassVar[NoticeKind]
    NOTICE_KIND_SNAPSHOT_END: _ClassVar[NoticeKind]
    NOTICE_KIND_BEHIND: _ClassVar[NoticeKind]
    NOTICE_KIND_CAUGHT_UP: _ClassVar[NoticeKind]
    NOTICE_KIND_GAP: _ClassVar[NoticeKind]
    NOTICE_KIND_UNKNOWN_SYMBOL: _ClassVar[NoticeKind]
    NOTICE_KIND_SOURCE_DOWN: _ClassVar[NoticeKind]
    NOTICE_KIND_SOURCE_UP: _ClassVar[NoticeKind]
    NOTICE_KIND_CLOSING: _ClassVar[NoticeKind]
    NOTICE_KIND_OUT_OF_ORDER: _ClassVar[NoticeKind]
    NOTICE_KIND_UNKNOWN_FIELD: _ClassVar[NoticeKind]
    NOTICE_KIND_BAD_KAFKA_TIME: _ClassVar[NoticeKind]

class GapReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    GAP_REASON_UNSPECIFIED: _ClassVar[GapReason]
    GAP_REASON_RETENTION: _ClassVar[GapReason]
    GAP_REASON_TRUNCATED: _ClassVar[GapReason]
    GAP_REASON_TOPIC_RECREATED: _ClassVar[GapReason]
    GAP_REASON_BEFORE_RETENTION: _ClassVar[GapReason]

class Side(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    SIDE_UNSPECIFIED: _ClassVar[Side]
    SIDE_BUY: _ClassVar[Side]
    SIDE_SELL: _ClassVar[Side]
    SIDE_NONE: _ClassVar[Side]

class PutOrCall(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    PUT_OR_CALL_UNSPECIFIED: _ClassVar[PutOrCall]
    PUT_OR_CALL_PUT: _ClassVar[PutOrCall]
    PUT_OR_CALL_CALL: _ClassVar[PutOrCall]

class ColumnType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    COLUMN_TYPE_UNSPECIFIED: _ClassVar[ColumnType]
    COLUMN_TYPE_INT32: _ClassVar[ColumnType]
    COLUMN_TYPE_INT64: _ClassVar[ColumnType]
    COLUMN_TYPE_DOUBLE: _ClassVar[ColumnType]
    COLUMN_TYPE_BOOL: _ClassVar[ColumnType]
    COLUMN_TYPE_TIMESTAMP: _ClassVar[ColumnType]
    COLUMN_TYPE_STRING: _ClassVar[ColumnType]
    COLUMN_TYPE_DICTIONARY: _ClassVar[ColumnType]
    COLUMN_TYPE_BINARY: _ClassVar[ColumnType]
    COLUMN_TYPE_JSON: _ClassVar[ColumnType]

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_TBBO: _ClassVar[Kind]
    KIND_BAR: _ClassVar[Kind]
    KIND_IMBALANCE: _ClassVar[Kind]
    KIND_OPTION: _ClassVar[Kind]
    KIND_FIELDS: _ClassVar[Kind]
OP_UNSPECIFIED: Op
OP_EQ: Op
OP_NE: Op
OP_LT: Op
OP_LE: Op
OP_GT: Op
OP_GE: Op
OP_IN: Op
OP_NOT_IN: Op
FORMAT_UNSPECIFIED: Format
FORMAT_TYPED: Format
FORMAT_RAW: Format
FORMAT_COLUMNS: Format
ON_SLOW_UNSPECIFIED: OnSlow
ON_SLOW_CATCH_UP: OnSlow
ON_SLOW_CONFLATE: OnSlow
ON_SLOW_DISCONNECT: OnSlow
PHASE_UNSPECIFIED: Phase
PHASE_SNAPSHOT: Phase
PHASE_REPLAY: Phase
PHASE_LIVE: Phase
NOTICE_KIND_UNSPECIFIED: NoticeKind
NOTICE_KIND_SUBSCRIBED: NoticeKind
NOTICE_KIND_SNAPSHOT_END: NoticeKind
NOTICE_KIND_BEHIND: NoticeKind
NOTICE_KIND_CAUGHT_UP: NoticeKind
NOTICE_KIND_GAP: NoticeKind
NOTICE_KIND_UNKNOWN_SYMBOL: NoticeKind
NOTICE_KIND_SOURCE_DOWN: NoticeKind
NOTICE_KIND_SOURCE_UP: NoticeKind
NOTICE_KIND_CLOSING: NoticeKind
NOTICE_KIND_OUT_OF_ORDER: NoticeKind
NOTICE_KIND_UNKNOWN_FIELD: NoticeKind
NOTICE_KIND_BAD_KAFKA_TIME: NoticeKind
GAP_REASON_UNSPECIFIED: GapReason
GAP_REASON_RETENTION: GapReason
GAP_REASON_TRUNCATED: GapReason
GAP_REASON_TOPIC_RECREATED: GapReason
GAP_REASON_BEFORE_RETENTION: GapReason
SIDE_UNSPECIFIED: Side
SIDE_BUY: Side
SIDE_SELL: Side
SIDE_NONE: Side
PUT_OR_CALL_UNSPECIFIED: PutOrCall
PUT_OR_CALL_PUT: PutOrCall
PUT_OR_CALL_CALL: PutOrCall
COLUMN_TYPE_UNSPECIFIED: ColumnType
COLUMN_TYPE_INT32: ColumnType
COLUMN_TYPE_INT64: ColumnType
COLUMN_TYPE_DOUBLE: ColumnType
COLUMN_TYPE_BOOL: ColumnType
COLUMN_TYPE_TIMESTAMP: ColumnType
COLUMN_TYPE_STRING: ColumnType
COLUMN_TYPE_DICTIONARY: ColumnType
COLUMN_TYPE_BINARY: ColumnType
COLUMN_TYPE_JSON: ColumnType
KIND_UNSPECIFIED: Kind
KIND_TBBO: Kind
KIND_BAR: Kind
KIND_IMBALANCE: Kind
KIND_OPTION: Kind
KIND_FIELDS: Kind

class SubscribeRequest(_message.Message):
    __slots__ = ["topics", "symbols", "symbol_prefixes", "all_symbols", "options", "format", "snapshot", "start_time", "end_time", "resume", "conflate_interval", "on_slow", "client_name", "max_delay", "depth", "columns_by_topic", "where", "select", "share"]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_PREFIXES_FIELD_NUMBER: _ClassVar[int]
    ALL_SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    CONFLATE_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    ON_SLOW_FIELD_NUMBER: _ClassVar[int]
    CLIENT_NAME_FIELD_NUMBER: _ClassVar[int]
    MAX_DELAY_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_BY_TOPIC_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    SELECT_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    topics: _containers.RepeatedScalarFieldContainer[str]
    symbols: _containers.RepeatedScalarFieldContainer[str]
    symbol_prefixes: _containers.RepeatedScalarFieldContainer[str]
    all_symbols: bool
    options: OptionFilter
    format: Format
    snapshot: bool
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    resume: Cursor
    conflate_interval: _duration_pb2.Duration
    on_slow: OnSlow
    client_name: str
    max_delay: _duration_pb2.Duration
    depth: int
    columns_by_topic: bool
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    select: _containers.RepeatedScalarFieldContainer[str]
    share: Share
    def __init__(self, topics: _Optional[_Iterable[str]] = ..., symbols: _Optional[_Iterable[str]] = ..., symbol_prefixes: _Optional[_Iterable[str]] = ..., all_symbols: bool = ..., options: _Optional[_Union[OptionFilter, _Mapping]] = ..., format: _Optional[_Union[Format, str]] = ..., snapshot: bool = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., resume: _Optional[_Union[Cursor, _Mapping]] = ..., conflate_interval: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., on_slow: _Optional[_Union[OnSlow, str]] = ..., client_name: _Optional[str] = ..., max_delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., depth: _Optional[int] = ..., columns_by_topic: bool = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., select: _Optional[_Iterable[str]] = ..., share: _Optional[_Union[Share, _Mapping]] = ...) -> None: ...

class GetSnapshotRequest(_message.Message):
    __slots__ = ["topics", "symbols", "symbol_prefixes", "all_symbols", "options", "format", "at", "client_name", "depth", "where", "select", "share"]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_PREFIXES_FIELD_NUMBER: _ClassVar[int]
    ALL_SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    CLIENT_NAME_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    SELECT_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    topics: _containers.RepeatedScalarFieldContainer[str]
    symbols: _containers.RepeatedScalarFieldContainer[str]
    symbol_prefixes: _containers.RepeatedScalarFieldContainer[str]
    all_symbols: bool
    options: OptionFilter
    format: Format
    at: _timestamp_pb2.Timestamp
    client_name: str
    depth: int
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    select: _containers.RepeatedScalarFieldContainer[str]
    share: Share
    def __init__(self, topics: _Optional[_Iterable[str]] = ..., symbols: _Optional[_Iterable[str]] = ..., symbol_prefixes: _Optional[_Iterable[str]] = ..., all_symbols: bool = ..., options: _Optional[_Union[OptionFilter, _Mapping]] = ..., format: _Optional[_Union[Format, str]] = ..., at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., client_name: _Optional[str] = ..., depth: _Optional[int] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., select: _Optional[_Iterable[str]] = ..., share: _Optional[_Union[Share, _Mapping]] = ...) -> None: ...

class Condition(_message.Message):
    __slots__ = ["field", "op", "values", "absolute"]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ABSOLUTE_FIELD_NUMBER: _ClassVar[int]
    field: str
    op: Op
    values: _containers.RepeatedCompositeFieldContainer[Value]
    absolute: bool
    def __init__(self, field: _Optional[str] = ..., op: _Optional[_Union[Op, str]] = ..., values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., absolute: bool = ...) -> None: ...

class Share(_message.Message):
    __slots__ = ["index", "count"]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    index: int
    count: int
    def __init__(self, index: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class OptionFilter(_message.Message):
    __slots__ = ["min_expiry", "max_expiry", "min_strike", "max_strike", "put_or_call", "contracts"]
    MIN_EXPIRY_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPIRY_FIELD_NUMBER: _ClassVar[int]
    MIN_STRIKE_FIELD_NUMBER: _ClassVar[int]
    MAX_STRIKE_FIELD_NUMBER: _ClassVar[int]
    PUT_OR_CALL_FIELD_NUMBER: _ClassVar[int]
    CONTRACTS_FIELD_NUMBER: _ClassVar[int]
    min_expiry: str
    max_expiry: str
    min_strike: float
    max_strike: float
    put_or_call: PutOrCall
    contracts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, min_expiry: _Optional[str] = ..., max_expiry: _Optional[str] = ..., min_strike: _Optional[float] = ..., max_strike: _Optional[float] = ..., put_or_call: _Optional[_Union[PutOrCall, str]] = ..., contracts: _Optional[_Iterable[str]] = ...) -> None: ...

class SubscribeResponse(_message.Message):
    __slots__ = ["updates", "phase", "notices", "cursor", "columns", "time_ns", "applied"]
    UPDATES_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    updates: _containers.RepeatedCompositeFieldContainer[Update]
    phase: Phase
    notices: _containers.RepeatedCompositeFieldContainer[Notice]
    cursor: Cursor
    columns: _containers.RepeatedCompositeFieldContainer[Columns]
    time_ns: int
    applied: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, updates: _Optional[_Iterable[_Union[Update, _Mapping]]] = ..., phase: _Optional[_Union[Phase, str]] = ..., notices: _Optional[_Iterable[_Union[Notice, _Mapping]]] = ..., cursor: _Optional[_Union[Cursor, _Mapping]] = ..., columns: _Optional[_Iterable[_Union[Columns, _Mapping]]] = ..., time_ns: _Optional[int] = ..., applied: _Optional[_Iterable[str]] = ...) -> None: ...

class GetSnapshotResponse(_message.Message):
    __slots__ = ["updates", "phase", "notices", "cursor", "columns", "time_ns", "applied"]
    UPDATES_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    updates: _containers.RepeatedCompositeFieldContainer[Update]
    phase: Phase
    notices: _containers.RepeatedCompositeFieldContainer[Notice]
    cursor: Cursor
    columns: _containers.RepeatedCompositeFieldContainer[Columns]
    time_ns: int
    applied: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, updates: _Optional[_Iterable[_Union[Update, _Mapping]]] = ..., phase: _Optional[_Union[Phase, str]] = ..., notices: _Optional[_Iterable[_Union[Notice, _Mapping]]] = ..., cursor: _Optional[_Union[Cursor, _Mapping]] = ..., columns: _Optional[_Iterable[_Union[Columns, _Mapping]]] = ..., time_ns: _Optional[int] = ..., applied: _Optional[_Iterable[str]] = ...) -> None: ...

class Cursor(_message.Message):
    __slots__ = ["positions", "as_of_ns", "all_topics", "position_count", "topics_as_of_ns"]
    class PositionsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Position
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Position, _Mapping]] = ...) -> None: ...
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    AS_OF_NS_FIELD_NUMBER: _ClassVar[int]
    ALL_TOPICS_FIELD_NUMBER: _ClassVar[int]
    POSITION_COUNT_FIELD_NUMBER: _ClassVar[int]
    TOPICS_AS_OF_NS_FIELD_NUMBER: _ClassVar[int]
    positions: _containers.MessageMap[str, Position]
    as_of_ns: int
    all_topics: bool
    position_count: int
    topics_as_of_ns: int
    def __init__(self, positions: _Optional[_Mapping[str, Position]] = ..., as_of_ns: _Optional[int] = ..., all_topics: bool = ..., position_count: _Optional[int] = ..., topics_as_of_ns: _Optional[int] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ["next_offset", "leader_epoch", "topic_id"]
    NEXT_OFFSET_FIELD_NUMBER: _ClassVar[int]
    LEADER_EPOCH_FIELD_NUMBER: _ClassVar[int]
    TOPIC_ID_FIELD_NUMBER: _ClassVar[int]
    next_offset: int
    leader_epoch: int
    topic_id: str
    def __init__(self, next_offset: _Optional[int] = ..., leader_epoch: _Optional[int] = ..., topic_id: _Optional[str] = ...) -> None: ...

class Notice(_message.Message):
    __slots__ = ["kind", "message", "topic", "partition", "first_offset", "end_offset", "gap_reason", "symbol", "suggestions", "records_done", "records_left", "complete_since_ns", "rows_evicted", "rows", "topics", "step_back_ns", "field"]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    FIRST_OFFSET_FIELD_NUMBER: _ClassVar[int]
    END_OFFSET_FIELD_NUMBER: _ClassVar[int]
    GAP_REASON_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    RECORDS_DONE_FIELD_NUMBER: _ClassVar[int]
    RECORDS_LEFT_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_SINCE_NS_FIELD_NUMBER: _ClassVar[int]
    ROWS_EVICTED_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    STEP_BACK_NS_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    kind: NoticeKind
    message: str
    topic: str
    partition: int
    first_offset: int
    end_offset: int
    gap_reason: GapReason
    symbol: str
    suggestions: _containers.RepeatedScalarFieldContainer[str]
    records_done: int
    records_left: int
    complete_since_ns: int
    rows_evicted: bool
    rows: int
    topics: _containers.RepeatedScalarFieldContainer[str]
    step_back_ns: int
    field: str
    def __init__(self, kind: _Optional[_Union[NoticeKind, str]] = ..., message: _Optional[str] = ..., topic: _Optional[str] = ..., partition: _Optional[int] = ..., first_offset: _Optional[int] = ..., end_offset: _Optional[int] = ..., gap_reason: _Optional[_Union[GapReason, str]] = ..., symbol: _Optional[str] = ..., suggestions: _Optional[_Iterable[str]] = ..., records_done: _Optional[int] = ..., records_left: _Optional[int] = ..., complete_since_ns: _Optional[int] = ..., rows_evicted: bool = ..., rows: _Optional[int] = ..., topics: _Optional[_Iterable[str]] = ..., step_back_ns: _Optional[int] = ..., field: _Optional[str] = ...) -> None: ...

class Update(_message.Message):
    __slots__ = ["topic", "symbol", "partition", "offset", "leader_epoch", "kafka_time_ns", "contract", "deleted", "tbbo", "bar", "imbalance", "option", "raw", "fields", "decode_error", "skipped", "left_view"]
    class FieldsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LEADER_EPOCH_FIELD_NUMBER: _ClassVar[int]
    KAFKA_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    TBBO_FIELD_NUMBER: _ClassVar[int]
    BAR_FIELD_NUMBER: _ClassVar[int]
    IMBALANCE_FIELD_NUMBER: _ClassVar[int]
    OPTION_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    DECODE_ERROR_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    LEFT_VIEW_FIELD_NUMBER: _ClassVar[int]
    topic: str
    symbol: str
    partition: int
    offset: int
    leader_epoch: int
    kafka_time_ns: int
    contract: str
    deleted: bool
    tbbo: Tbbo
    bar: Bar
    imbalance: Imbalance
    option: Option
    raw: bytes
    fields: _containers.MessageMap[str, Value]
    decode_error: str
    skipped: int
    left_view: bool
    def __init__(self, topic: _Optional[str] = ..., symbol: _Optional[str] = ..., partition: _Optional[int] = ..., offset: _Optional[int] = ..., leader_epoch: _Optional[int] = ..., kafka_time_ns: _Optional[int] = ..., contract: _Optional[str] = ..., deleted: bool = ..., tbbo: _Optional[_Union[Tbbo, _Mapping]] = ..., bar: _Optional[_Union[Bar, _Mapping]] = ..., imbalance: _Optional[_Union[Imbalance, _Mapping]] = ..., option: _Optional[_Union[Option, _Mapping]] = ..., raw: _Optional[bytes] = ..., fields: _Optional[_Mapping[str, Value]] = ..., decode_error: _Optional[str] = ..., skipped: _Optional[int] = ..., left_view: bool = ...) -> None: ...

class Tbbo(_message.Message):
    __slots__ = ["ts_event", "ts_recv", "price", "size", "side", "bid_px", "ask_px", "bid_sz", "ask_sz"]
    TS_EVENT_FIELD_NUMBER: _ClassVar[int]
    TS_RECV_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    BID_PX_FIELD_NUMBER: _ClassVar[int]
    ASK_PX_FIELD_NUMBER: _ClassVar[int]
    BID_SZ_FIELD_NUMBER: _ClassVar[int]
    ASK_SZ_FIELD_NUMBER: _ClassVar[int]
    ts_event: int
    ts_recv: int
    price: float
    size: float
    side: Side
    bid_px: float
    ask_px: float
    bid_sz: float
    ask_sz: float
    def __init__(self, ts_event: _Optional[int] = ..., ts_recv: _Optional[int] = ..., price: _Optional[float] = ..., size: _Optional[float] = ..., side: _Optional[_Union[Side, str]] = ..., bid_px: _Optional[float] = ..., ask_px: _Optional[float] = ..., bid_sz: _Optional[float] = ..., ask_sz: _Optional[float] = ...) -> None: ...

class Bar(_message.Message):
    __slots__ = ["ts_event", "ts_recv", "open", "high", "low", "close", "volume"]
    TS_EVENT_FIELD_NUMBER: _ClassVar[int]
    TS_RECV_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    ts_event: int
    ts_recv: int
    open: float
    high: float
    low: float
    close: float
    volume: float
    def __init__(self, ts_event: _Optional[int] = ..., ts_recv: _Optional[int] = ..., open: _Optional[float] = ..., high: _Optional[float] = ..., low: _Optional[float] = ..., close: _Optional[float] = ..., volume: _Optional[float] = ...) -> None: ...

class Imbalance(_message.Message):
    __slots__ = ["ts_event", "ts_recv", "side", "total_imbalance_qty", "paired_qty", "ref_price", "near_price", "far_price", "auction_type"]
    TS_EVENT_FIELD_NUMBER: _ClassVar[int]
    TS_RECV_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_IMBALANCE_QTY_FIELD_NUMBER: _ClassVar[int]
    PAIRED_QTY_FIELD_NUMBER: _ClassVar[int]
    REF_PRICE_FIELD_NUMBER: _ClassVar[int]
    NEAR_PRICE_FIELD_NUMBER: _ClassVar[int]
    FAR_PRICE_FIELD_NUMBER: _ClassVar[int]
    AUCTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    ts_event: int
    ts_recv: int
    side: Side
    total_imbalance_qty: float
    paired_qty: float
    ref_price: float
    near_price: float
    far_price: float
    auction_type: str
    def __init__(self, ts_event: _Optional[int] = ..., ts_recv: _Optional[int] = ..., side: _Optional[_Union[Side, str]] = ..., total_imbalance_qty: _Optional[float] = ..., paired_qty: _Optional[float] = ..., ref_price: _Optional[float] = ..., near_price: _Optional[float] = ..., far_price: _Optional[float] = ..., auction_type: _Optional[str] = ...) -> None: ...

class Option(_message.Message):
    __slots__ = ["ts_event", "ts_recv", "price", "size", "bid_px", "ask_px", "bid_sz", "ask_sz", "chain", "expiry", "strike", "put_or_call", "volume", "open_interest", "iv", "delta", "gamma", "theta", "vega", "rho"]
    TS_EVENT_FIELD_NUMBER: _ClassVar[int]
    TS_RECV_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    BID_PX_FIELD_NUMBER: _ClassVar[int]
    ASK_PX_FIELD_NUMBER: _ClassVar[int]
    BID_SZ_FIELD_NUMBER: _ClassVar[int]
    ASK_SZ_FIELD_NUMBER: _ClassVar[int]
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    EXPIRY_FIELD_NUMBER: _ClassVar[int]
    STRIKE_FIELD_NUMBER: _ClassVar[int]
    PUT_OR_CALL_FIELD_NUMBER: _ClassVar[int]
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    OPEN_INTEREST_FIELD_NUMBER: _ClassVar[int]
    IV_FIELD_NUMBER: _ClassVar[int]
    DELTA_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    THETA_FIELD_NUMBER: _ClassVar[int]
    VEGA_FIELD_NUMBER: _ClassVar[int]
    RHO_FIELD_NUMBER: _ClassVar[int]
    ts_event: int
    ts_recv: int
    price: float
    size: float
    bid_px: float
    ask_px: float
    bid_sz: float
    ask_sz: float
    chain: str
    expiry: str
    strike: float
    put_or_call: PutOrCall
    volume: float
    open_interest: float
    iv: float
    delta: float
    gamma: float
    theta: float
    vega: float
    rho: float
    def __init__(self, ts_event: _Optional[int] = ..., ts_recv: _Optional[int] = ..., price: _Optional[float] = ..., size: _Optional[float] = ..., bid_px: _Optional[float] = ..., ask_px: _Optional[float] = ..., bid_sz: _Optional[float] = ..., ask_sz: _Optional[float] = ..., chain: _Optional[str] = ..., expiry: _Optional[str] = ..., strike: _Optional[float] = ..., put_or_call: _Optional[_Union[PutOrCall, str]] = ..., volume: _Optional[float] = ..., open_interest: _Optional[float] = ..., iv: _Optional[float] = ..., delta: _Optional[float] = ..., gamma: _Optional[float] = ..., theta: _Optional[float] = ..., vega: _Optional[float] = ..., rho: _Optional[float] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ["int_value", "double_value", "string_value", "bool_value", "json_value"]
    INT_VALUE_FIELD_NUMBER: _ClassVar[int]
    DOUBLE_VALUE_FIELD_NUMBER: _ClassVar[int]
    STRING_VALUE_FIELD_NUMBER: _ClassVar[int]
    BOOL_VALUE_FIELD_NUMBER: _ClassVar[int]
    JSON_VALUE_FIELD_NUMBER: _ClassVar[int]
    int_value: int
    double_value: float
    string_value: str
    bool_value: bool
    json_value: str
    def __init__(self, int_value: _Optional[int] = ..., double_value: _Optional[float] = ..., string_value: _Optional[str] = ..., bool_value: bool = ..., json_value: _Optional[str] = ...) -> None: ...

class Columns(_message.Message):
    __slots__ = ["topic", "rows", "columns", "kind"]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    topic: str
    rows: int
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    kind: Kind
    def __init__(self, topic: _Optional[str] = ..., rows: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., kind: _Optional[_Union[Kind, str]] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ["name", "type", "open_field", "validity", "data", "offsets", "dictionary"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_FIELD_NUMBER: _ClassVar[int]
    VALIDITY_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    DICTIONARY_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: ColumnType
    open_field: bool
    validity: bytes
    data: bytes
    offsets: bytes
    dictionary: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., type: _Optional[_Union[ColumnType, str]] = ..., open_field: bool = ..., validity: _Optional[bytes] = ..., data: _Optional[bytes] = ..., offsets: _Optional[bytes] = ..., dictionary: _Optional[_Iterable[str]] = ...) -> None: ...

class ListTopicsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListTopicsResponse(_message.Message):
    __slots__ = ["topics"]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    topics: _containers.RepeatedCompositeFieldContainer[TopicInfo]
    def __init__(self, topics: _Optional[_Iterable[_Union[TopicInfo, _Mapping]]] = ...) -> None: ...

class TopicInfo(_message.Message):
    __slots__ = ["name", "kind", "partitions"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: Kind
    partitions: int
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., partitions: _Optional[int] = ...) -> None: ...

class ListSymbolsRequest(_message.Message):
    __slots__ = ["topic", "prefix", "page_size", "page_token"]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    topic: str
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, topic: _Optional[str] = ..., prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSymbolsResponse(_message.Message):
    __slots__ = ["symbols", "next_page_token"]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    symbols: _containers.RepeatedCompositeFieldContainer[SymbolInfo]
    next_page_token: str
    def __init__(self, symbols: _Optional[_Iterable[_Union[SymbolInfo, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SymbolInfo(_message.Message):
    __slots__ = ["symbol", "rows", "last_time_ns"]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    LAST_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    rows: int
    last_time_ns: int
    def __init__(self, symbol: _Optional[str] = ..., rows: _Optional[int] = ..., last_time_ns: _Optional[int] = ...) -> None: ...

class PublishRequest(_message.Message):
    __slots__ = ["topic", "records", "client_name"]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_NAME_FIELD_NUMBER: _ClassVar[int]
    topic: str
    records: _containers.RepeatedCompositeFieldContainer[PublishRecord]
    client_name: str
    def __init__(self, topic: _Optional[str] = ..., records: _Optional[_Iterable[_Union[PublishRecord, _Mapping]]] = ..., client_name: _Optional[str] = ...) -> None: ...

class PublishRecord(_message.Message):
    __slots__ = ["symbol", "payload"]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    payload: bytes
    def __init__(self, symbol: _Optional[str] = ..., payload: _Optional[bytes] = ...) -> None: ...

class PublishResponse(_message.Message):
    __slots__ = ["positions"]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    positions: _containers.RepeatedCompositeFieldContainer[PublishPosition]
    def __init__(self, positions: _Optional[_Iterable[_Union[PublishPosition, _Mapping]]] = ...) -> None: ...

class PublishPosition(_message.Message):
    __slots__ = ["partition", "offset"]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    partition: int
    offset: int
    def __init__(self, partition: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class PublishFailure(_message.Message):
    __slots__ = ["written", "maybe_written"]
    WRITTEN_FIELD_NUMBER: _ClassVar[int]
    MAYBE_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    written: bytes
    maybe_written: bytes
    def __init__(self, written: _Optional[bytes] = ..., maybe_written: _Optional[bytes] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ["version", "start_time_ns", "time_ns", "ready", "not_ready_reason", "kafka_up", "lag_age_seconds", "topics", "group", "shards", "lanes", "streams", "totals", "latency_seconds", "problems", "history", "max_lag_seconds"]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    START_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    NOT_READY_REASON_FIELD_NUMBER: _ClassVar[int]
    KAFKA_UP_FIELD_NUMBER: _ClassVar[int]
    LAG_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    LANES_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    LATENCY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    MAX_LAG_SECONDS_FIELD_NUMBER: _ClassVar[int]
    version: str
    start_time_ns: int
    time_ns: int
    ready: bool
    not_ready_reason: str
    kafka_up: bool
    lag_age_seconds: float
    topics: _containers.RepeatedCompositeFieldContainer[TopicStatus]
    group: GroupStatus
    shards: _containers.RepeatedCompositeFieldContainer[ShardStatus]
    lanes: _containers.RepeatedCompositeFieldContainer[LaneStatus]
    streams: _containers.RepeatedCompositeFieldContainer[StreamStatus]
    totals: Totals
    latency_seconds: Histogram
    problems: _containers.RepeatedCompositeFieldContainer[TopicProblem]
    history: HistoryStatus
    max_lag_seconds: float
    def __init__(self, version: _Optional[str] = ..., start_time_ns: _Optional[int] = ..., time_ns: _Optional[int] = ..., ready: bool = ..., not_ready_reason: _Optional[str] = ..., kafka_up: bool = ..., lag_age_seconds: _Optional[float] = ..., topics: _Optional[_Iterable[_Union[TopicStatus, _Mapping]]] = ..., group: _Optional[_Union[GroupStatus, _Mapping]] = ..., shards: _Optional[_Iterable[_Union[ShardStatus, _Mapping]]] = ..., lanes: _Optional[_Iterable[_Union[LaneStatus, _Mapping]]] = ..., streams: _Optional[_Iterable[_Union[StreamStatus, _Mapping]]] = ..., totals: _Optional[_Union[Totals, _Mapping]] = ..., latency_seconds: _Optional[_Union[Histogram, _Mapping]] = ..., problems: _Optional[_Iterable[_Union[TopicProblem, _Mapping]]] = ..., history: _Optional[_Union[HistoryStatus, _Mapping]] = ..., max_lag_seconds: _Optional[float] = ...) -> None: ...

class HistoryStatus(_message.Message):
    __slots__ = ["bytes", "bytes_limit", "records_served", "records_backfilled", "failures", "problem"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    BYTES_LIMIT_FIELD_NUMBER: _ClassVar[int]
    RECORDS_SERVED_FIELD_NUMBER: _ClassVar[int]
    RECORDS_BACKFILLED_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    bytes_limit: int
    records_served: int
    records_backfilled: int
    failures: int
    problem: str
    def __init__(self, bytes: _Optional[int] = ..., bytes_limit: _Optional[int] = ..., records_served: _Optional[int] = ..., records_backfilled: _Optional[int] = ..., failures: _Optional[int] = ..., problem: _Optional[str] = ...) -> None: ...

class TopicProblem(_message.Message):
    __slots__ = ["topic", "reason", "message"]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    reason: str
    message: str
    def __init__(self, topic: _Optional[str] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class TopicStatus(_message.Message):
    __slots__ = ["name", "kind", "partition_count", "partitions", "bad_records", "violations", "history_start_ns", "history_problem", "examples", "records_unchecked", "last_record_time_ns"]
    class BadRecordsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class ViolationsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PARTITION_COUNT_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    BAD_RECORDS_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_START_NS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_PROBLEM_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    RECORDS_UNCHECKED_FIELD_NUMBER: _ClassVar[int]
    LAST_RECORD_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: Kind
    partition_count: int
    partitions: _containers.RepeatedCompositeFieldContainer[PartitionStatus]
    bad_records: _containers.ScalarMap[str, int]
    violations: _containers.ScalarMap[str, int]
    history_start_ns: int
    history_problem: str
    examples: _containers.RepeatedCompositeFieldContainer[FaultExample]
    records_unchecked: int
    last_record_time_ns: int
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., partition_count: _Optional[int] = ..., partitions: _Optional[_Iterable[_Union[PartitionStatus, _Mapping]]] = ..., bad_records: _Optional[_Mapping[str, int]] = ..., violations: _Optional[_Mapping[str, int]] = ..., history_start_ns: _Optional[int] = ..., history_problem: _Optional[str] = ..., examples: _Optional[_Iterable[_Union[FaultExample, _Mapping]]] = ..., records_unchecked: _Optional[int] = ..., last_record_time_ns: _Optional[int] = ...) -> None: ...

class FaultExample(_message.Message):
    __slots__ = ["reason", "key", "partition", "offset", "error", "seen_ns"]
    REASON_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SEEN_NS_FIELD_NUMBER: _ClassVar[int]
    reason: str
    key: str
    partition: int
    offset: int
    error: str
    seen_ns: int
    def __init__(self, reason: _Optional[str] = ..., key: _Optional[str] = ..., partition: _Optional[int] = ..., offset: _Optional[int] = ..., error: _Optional[str] = ..., seen_ns: _Optional[int] = ...) -> None: ...

class PartitionStatus(_message.Message):
    __slots__ = ["partition", "next_offset", "lag_records", "lag_seconds", "records", "rows", "restoring"]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    NEXT_OFFSET_FIELD_NUMBER: _ClassVar[int]
    LAG_RECORDS_FIELD_NUMBER: _ClassVar[int]
    LAG_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    RESTORING_FIELD_NUMBER: _ClassVar[int]
    partition: int
    next_offset: int
    lag_records: int
    lag_seconds: float
    records: int
    rows: int
    restoring: bool
    def __init__(self, partition: _Optional[int] = ..., next_offset: _Optional[int] = ..., lag_records: _Optional[int] = ..., lag_seconds: _Optional[float] = ..., records: _Optional[int] = ..., rows: _Optional[int] = ..., restoring: bool = ...) -> None: ...

class GroupStatus(_message.Message):
    __slots__ = ["name", "members", "problems", "rebalances"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    REBALANCES_FIELD_NUMBER: _ClassVar[int]
    name: str
    members: _containers.RepeatedCompositeFieldContainer[MemberStatus]
    problems: _containers.RepeatedScalarFieldContainer[str]
    rebalances: int
    def __init__(self, name: _Optional[str] = ..., members: _Optional[_Iterable[_Union[MemberStatus, _Mapping]]] = ..., problems: _Optional[_Iterable[str]] = ..., rebalances: _Optional[int] = ...) -> None: ...

class MemberStatus(_message.Message):
    __slots__ = ["client_id", "host", "address", "is_self", "partitions"]
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    IS_SELF_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    client_id: str
    host: str
    address: str
    is_self: bool
    partitions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, client_id: _Optional[str] = ..., host: _Optional[str] = ..., address: _Optional[str] = ..., is_self: bool = ..., partitions: _Optional[_Iterable[str]] = ...) -> None: ...

class ShardStatus(_message.Message):
    __slots__ = ["records", "busy_seconds", "queued_batches"]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_BATCHES_FIELD_NUMBER: _ClassVar[int]
    records: int
    busy_seconds: float
    queued_batches: int
    def __init__(self, records: _Optional[int] = ..., busy_seconds: _Optional[float] = ..., queued_batches: _Optional[int] = ...) -> None: ...

class LaneStatus(_message.Message):
    __slots__ = ["name", "queued_batches", "ring_bytes", "release_seconds", "longest_hold_seconds"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    QUEUED_BATCHES_FIELD_NUMBER: _ClassVar[int]
    RING_BYTES_FIELD_NUMBER: _ClassVar[int]
    RELEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LONGEST_HOLD_SECONDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    queued_batches: int
    ring_bytes: int
    release_seconds: float
    longest_hold_seconds: float
    def __init__(self, name: _Optional[str] = ..., queued_batches: _Optional[int] = ..., ring_bytes: _Optional[int] = ..., release_seconds: _Optional[float] = ..., longest_hold_seconds: _Optional[float] = ...) -> None: ...

class StreamStatus(_message.Message):
    __slots__ = ["id", "client_name", "principal", "peer", "topics", "symbols", "symbol_count", "all_symbols", "phase", "backlog_bytes", "updates_sent", "start_time_ns", "relayed", "late_seconds", "late_records", "subject"]
    ID_FIELD_NUMBER: _ClassVar[int]
    CLIENT_NAME_FIELD_NUMBER: _ClassVar[int]
    PRINCIPAL_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_COUNT_FIELD_NUMBER: _ClassVar[int]
    ALL_SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    BACKLOG_BYTES_FIELD_NUMBER: _ClassVar[int]
    UPDATES_SENT_FIELD_NUMBER: _ClassVar[int]
    START_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    RELAYED_FIELD_NUMBER: _ClassVar[int]
    LATE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LATE_RECORDS_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    id: int
    client_name: str
    principal: str
    peer: str
    topics: _containers.RepeatedScalarFieldContainer[str]
    symbols: _containers.RepeatedScalarFieldContainer[str]
    symbol_count: int
    all_symbols: bool
    phase: Phase
    backlog_bytes: int
    updates_sent: int
    start_time_ns: int
    relayed: bool
    late_seconds: float
    late_records: int
    subject: str
    def __init__(self, id: _Optional[int] = ..., client_name: _Optional[str] = ..., principal: _Optional[str] = ..., peer: _Optional[str] = ..., topics: _Optional[_Iterable[str]] = ..., symbols: _Optional[_Iterable[str]] = ..., symbol_count: _Optional[int] = ..., all_symbols: bool = ..., phase: _Optional[_Union[Phase, str]] = ..., backlog_bytes: _Optional[int] = ..., updates_sent: _Optional[int] = ..., start_time_ns: _Optional[int] = ..., relayed: bool = ..., late_seconds: _Optional[float] = ..., late_records: _Optional[int] = ..., subject: _Optional[str] = ...) -> None: ...

class Totals(_message.Message):
    __slots__ = ["streams", "streams_behind", "updates_sent", "bytes_sent", "responses_sent", "updates_conflated", "gaps", "overflows", "buffered_bytes", "buffered_bytes_limit", "rows", "row_bytes", "rows_evicted", "replay_readers_busy", "replay_readers", "replays_waiting", "replay_records_scanned", "streams_closed", "requests_refused", "checkpoints", "checkpoint_failures", "relay_calls", "store_buffer_bytes", "schemas", "schema_fetch_failures", "records_published", "publish_failures", "audit_lines", "audit_lines_lost", "jwt_key_failures"]
    class StreamsClosedEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class RequestsRefusedEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    STREAMS_BEHIND_FIELD_NUMBER: _ClassVar[int]
    UPDATES_SENT_FIELD_NUMBER: _ClassVar[int]
    BYTES_SENT_FIELD_NUMBER: _ClassVar[int]
    RESPONSES_SENT_FIELD_NUMBER: _ClassVar[int]
    UPDATES_CONFLATED_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    OVERFLOWS_FIELD_NUMBER: _ClassVar[int]
    BUFFERED_BYTES_FIELD_NUMBER: _ClassVar[int]
    BUFFERED_BYTES_LIMIT_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROW_BYTES_FIELD_NUMBER: _ClassVar[int]
    ROWS_EVICTED_FIELD_NUMBER: _ClassVar[int]
    REPLAY_READERS_BUSY_FIELD_NUMBER: _ClassVar[int]
    REPLAY_READERS_FIELD_NUMBER: _ClassVar[int]
    REPLAYS_WAITING_FIELD_NUMBER: _ClassVar[int]
    REPLAY_RECORDS_SCANNED_FIELD_NUMBER: _ClassVar[int]
    STREAMS_CLOSED_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_REFUSED_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FAILURES_FIELD_NUMBER: _ClassVar[int]
    RELAY_CALLS_FIELD_NUMBER: _ClassVar[int]
    STORE_BUFFER_BYTES_FIELD_NUMBER: _ClassVar[int]
    SCHEMAS_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FETCH_FAILURES_FIELD_NUMBER: _ClassVar[int]
    RECORDS_PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    PUBLISH_FAILURES_FIELD_NUMBER: _ClassVar[int]
    AUDIT_LINES_FIELD_NUMBER: _ClassVar[int]
    AUDIT_LINES_LOST_FIELD_NUMBER: _ClassVar[int]
    JWT_KEY_FAILURES_FIELD_NUMBER: _ClassVar[int]
    streams: int
    streams_behind: int
    updates_sent: int
    bytes_sent: int
    responses_sent: int
    updates_conflated: int
    gaps: int
    overflows: int
    buffered_bytes: int
    buffered_bytes_limit: int
    rows: int
    row_bytes: int
    rows_evicted: int
    replay_readers_busy: int
    replay_readers: int
    replays_waiting: int
    replay_records_scanned: int
    streams_closed: _containers.ScalarMap[str, int]
    requests_refused: _containers.ScalarMap[str, int]
    checkpoints: int
    checkpoint_failures: int
    relay_calls: int
    store_buffer_bytes: int
    schemas: int
    schema_fetch_failures: int
    records_published: int
    publish_failures: int
    audit_lines: int
    audit_lines_lost: int
    jwt_key_failures: int
    def __init__(self, streams: _Optional[int] = ..., streams_behind: _Optional[int] = ..., updates_sent: _Optional[int] = ..., bytes_sent: _Optional[int] = ..., responses_sent: _Optional[int] = ..., updates_conflated: _Optional[int] = ..., gaps: _Optional[int] = ..., overflows: _Optional[int] = ..., buffered_bytes: _Optional[int] = ..., buffered_bytes_limit: _Optional[int] = ..., rows: _Optional[int] = ..., row_bytes: _Optional[int] = ..., rows_evicted: _Optional[int] = ..., replay_readers_busy: _Optional[int] = ..., replay_readers: _Optional[int] = ..., replays_waiting: _Optional[int] = ..., replay_records_scanned: _Optional[int] = ..., streams_closed: _Optional[_Mapping[str, int]] = ..., requests_refused: _Optional[_Mapping[str, int]] = ..., checkpoints: _Optional[int] = ..., checkpoint_failures: _Optional[int] = ..., relay_calls: _Optional[int] = ..., store_buffer_bytes: _Optional[int] = ..., schemas: _Optional[int] = ..., schema_fetch_failures: _Optional[int] = ..., records_published: _Optional[int] = ..., publish_failures: _Optional[int] = ..., audit_lines: _Optional[int] = ..., audit_lines_lost: _Optional[int] = ..., jwt_key_failures: _Optional[int] = ...) -> None: ...

class Histogram(_message.Message):
    __slots__ = ["upper_bounds", "counts", "sum"]
    UPPER_BOUNDS_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    SUM_FIELD_NUMBER: _ClassVar[int]
    upper_bounds: _containers.RepeatedScalarFieldContainer[float]
    counts: _containers.RepeatedScalarFieldContainer[int]
    sum: float
    def __init__(self, upper_bounds: _Optional[_Iterable[float]] = ..., counts: _Optional[_Iterable[int]] = ..., sum: _Optional[float] = ...) -> None: ...
