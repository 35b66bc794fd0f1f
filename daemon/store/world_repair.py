"""Finds and repairs stored worlds that are damaged. A world is named by its hash, so any copy of it will do."""

from sqlalchemy import bindparam, delete, select, update

from sayso.daemon.store.database import Session
from sayso.daemon.store.schema import metadata, voiceprints, worlds
from sayso.daemon.store.worlds import ids, read
from sayso.models import world_file


def damaged(session: Session) -> list[str]:
    return [world_id for world_id in ids(session) if world_file.name_of(read(session, world_id)) != world_id]


def repair(session: Session, data: bytes) -> None:
    """Write a world's file over the stored one of its name. Damaged data has no such name, and changes nothing."""
    session.run(update(worlds).where(worlds.c.id == world_file.name_of(data)).values(data=bindparam("data")), data=data)


def drop_damaged_and_unused(session: Session) -> None:
    for world_id in damaged(session):
        if not session.row(select(voiceprints.c.world).where(voiceprints.c.world == world_id).limit(1)):
            for table in reversed(metadata.sorted_tables):
                for column in (each for each in table.columns if each is worlds.c.id or each.references(worlds.c.id)):
                    session.run(delete(table).where(column == world_id))
