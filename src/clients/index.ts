import { claudeCode } from "./claude-code.js";
import type { Client } from "./client.js";
import { cline } from "./cline.js";
import { generic } from "./generic.js";
import { openWebUi } from "./open-webui.js";
import { opencode } from "./opencode.js";

/** Of several id headers in one request, the first here counts. */
export const clients: readonly Client[] = [generic, claudeCode, cline, opencode, openWebUi];

export const idHeaders = clients.flatMap((client) => client.idHeaders ?? []);
