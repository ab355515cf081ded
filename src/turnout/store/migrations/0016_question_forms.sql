-- As JSON: the users who may answer (null for anyone), the files that are shown, and the fields to fill in.
ALTER TABLE questions ADD COLUMN approvers TEXT;
ALTER TABLE questions ADD COLUMN files TEXT NOT NULL DEFAULT '[]';
ALTER TABLE questions ADD COLUMN fields TEXT NOT NULL DEFAULT '[]';
