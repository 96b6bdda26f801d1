-- The end of what a plugin wrote to its standard output, its standard error and its log.
ALTER TABLE calls ADD COLUMN printed TEXT NOT NULL DEFAULT '';
ALTER TABLE distiller_runs ADD COLUMN printed TEXT NOT NULL DEFAULT '';
