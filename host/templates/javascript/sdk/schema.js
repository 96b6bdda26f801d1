// Describes a tool's arguments once, for both the JSON Schema and the type checker.

/**
 * `type` is never set: it only carries `T`.
 * @template T
 * @typedef {{ schema: object, optional?: boolean, type?: [T] }} Field
 */

/**
 * @template {Record<string, Field<unknown>>} Fields
 * @typedef {{ [Name in keyof Fields]: NonNullable<Fields[Name]["type"]>[0] }} Values
 */

/** @type {(description: string) => Field<string>} */
export const string = (description) => ({ schema: { type: "string", description } });

/** @type {(description: string, range?: { minimum?: number, maximum?: number }) => Field<number>} */
export const integer = (description, range) => ({ schema: { type: "integer", description, ...range } });

/** @type {(description: string) => Field<number>} */
export const number = (description) => ({ schema: { type: "number", description } });

/** @type {(description: string) => Field<boolean>} */
export const boolean = (description) => ({ schema: { type: "boolean", description } });

/** @type {<const T extends string>(description: string, choices: T[]) => Field<T>} */
export const choice = (description, choices) => ({ schema: { type: "string", description, enum: choices } });

/** @type {<T>(item: Field<T>) => Field<T[]>} */
export const list = (item) => ({ schema: { type: "array", items: item.schema } });

/** @type {<T>(field: Field<T>) => Field<T | undefined>} */
export const optional = (field) => ({ schema: field.schema, optional: true });

/** @type {<Fields extends Record<string, Field<unknown>>>(fields: Fields) => Field<Values<Fields>>} */
export const object = (fields) => ({
  schema: {
    type: "object",
    properties: Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.schema])),
    required: Object.keys(fields).filter((name) => !fields[name].optional),
  },
});
