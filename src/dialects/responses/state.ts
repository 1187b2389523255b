import { asList, asObject, asText, isObject, type JsonObject } from "../../json/values.js";

/** What an item puts into effect for the rest of the conversation. No summary can stand in for that. */
export function stateSetBy(item: JsonObject): string[] | undefined {
  const { type, id: _id, ...members } = item;
  if (type === "configuration_update") return settingsIn(members);
  if (type === "reasoning_deadline") return [type];
  // Added tools, the result of a tool search, and an MCP server's list.
  if (Array.isArray(item.tools)) return toolsIn(item.tools, asText(item.server_label));
  return undefined;
}

/** Each member of a group of settings is replaced by itself, as `reasoning.effort` is. */
function settingsIn(groups: JsonObject): string[] {
  return Object.entries(groups).flatMap(([group, value]) =>
    isObject(value)
      ? Object.keys(value).map((name) => `${group}.${name}${value[name] === null ? " unset" : ""}`)
      : [group],
  );
}

function toolsIn(tools: readonly unknown[], owner: string): string[] {
  return tools.map(asObject).flatMap((tool) => {
    const name = `${owner}/${asText(tool.name ?? tool.server_label ?? tool.type)}`;
    const inner = asList(tool.tools).map((own) => `${name}/${asText(asObject(own).name)}`);
    return inner.length > 0 ? inner : [name];
  });
}
