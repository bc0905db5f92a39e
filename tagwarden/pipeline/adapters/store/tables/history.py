"""The permission history."""

import sqlalchemy as sa

from tagwarden.pipeline.adapters.store.columns import (
    Moment,
    Serial,
    Typed,
    key,
    metadata,
    optional,
    partial_index,
    required,
)

permission_intervals = sa.Table(
    "permission_intervals",
    metadata,
    key("id", Serial),
    required("target"),
    required("seen_in"),
    required("stage"),
    required("kind"),
    required("value"),
    required("holder"),
    required("risk"),
    required("place"),
    required("sentence"),
    required("since", Moment, index=True),
    # Exclusive.
    optional("until", Moment, index=True),
    # The release, and the journal entries, with which it began and ended.
    required("digest"),
    required("since_seq", sa.BigInteger),
    optional("until_seq", sa.BigInteger),
    required("approval"),
    required("approved_by", Typed(tuple[str, ...])),
    required("reason"),
    optional("update_id"),
    sa.Index(None, "target", "since"),
    sa.Index(None, "value", "since"),
    partial_index("permissions_held", "target", "seen_in", where="until IS NULL"),
)
