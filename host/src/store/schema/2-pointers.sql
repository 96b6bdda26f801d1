-- Set when the window sent a pointer to an earlier result in place of the result of `call`: the
-- pointer's size. The call's record keeps its own text.
ALTER TABLE request_parts ADD COLUMN pointer_bytes INTEGER;
