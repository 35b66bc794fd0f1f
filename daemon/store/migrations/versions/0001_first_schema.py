"""The first schema. It is spelled out, not imported, so that it stays as it is when schema.py moves on."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

Serial = BigInteger().with_variant(Integer, "sqlite")


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]


def create_speakers_table(name: str, *columns: Column[Any]) -> None:
    owner = Column("speaker", BigInteger, ForeignKey("speakers.id", ondelete="CASCADE"), primary_key=True)
    op.create_table(name, owner, *columns)


def upgrade() -> None:
    op.create_table("meta", key("name", Text), *required(value=LargeBinary))
    op.create_table("worlds", key("id", Text), *required(data=LargeBinary))
    op.create_table("speaker_keys", key("id", Serial), *required(sealed=LargeBinary))
    op.create_table(
        "speakers",
        Column("id", Serial, ForeignKey("speaker_keys.id"), primary_key=True, autoincrement=False),
        Column("name", Text, nullable=False, unique=True),
        *required(epoch=BigInteger, failures=BigInteger, locked_until=Double),
        *required(calls_heard=BigInteger, last_update=BigInteger, used_at=Double),
        *optional(consent=Text, consent_at=Double),
    )
    create_speakers_table(
        "voiceprints",
        key("phrase", Text),
        Column("world", Text, ForeignKey("worlds.id"), nullable=False),
        *required(enrolled_at=Double, budget_spent_until=Double, folded=BigInteger, sealed=LargeBinary),
    )
    create_speakers_table(
        "updates",
        key("phrase", Text),
        key("number", BigInteger),
        *required(state=Text, made_at=Double, score=Double, weight=Double),
        *optional(sealed=LargeBinary),
    )
    create_speakers_table("enrolment_fingerprints", key("phrase", Text), *required(sealed=LargeBinary))
    create_speakers_table("call_fingerprints", key("slot", BigInteger), *required(sealed=LargeBinary))
    create_speakers_table("prompts", key("id", Text), *optional(phrase=Text), *required(expires_at=Double))
    op.create_table("opt_outs", key("name", Text), *required(at=Double))
    op.create_table(
        "watchlist",
        key("label", Text),
        *required(added_at=Double),
        Column("key", BigInteger, ForeignKey("speaker_keys.id"), nullable=False),
        *required(sealed=LargeBinary),
    )
    op.create_table(
        "client_keys",
        key("name", Text),
        *required(role=Text),
        Column("public_key", Text, nullable=False, unique=True),
        *required(added_at=Double),
    )
    op.create_table(
        "audit",
        key("id", Serial),
        *required(at=Double, actor=Text, action=Text),
        *optional(speaker=Text, phrase=Text, decision=Text, reason=Text, score=Double, detail=Text),
        sqlite_autoincrement=True,
    )
    op.create_index("audit_by_speaker", "audit", ["speaker", "id"])
