-- The random value in the workflow's marker file, by which its folder is recognised after a move.
ALTER TABLE workflows ADD COLUMN marker TEXT;
CREATE UNIQUE INDEX workflows_by_marker ON workflows (marker);

-- The key of the workflow that this one was copied from. It is paused until someone adopts it, which clears this.
ALTER TABLE workflows ADD COLUMN copy_of TEXT;
