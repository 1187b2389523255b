import { ADMIN_TOKEN } from "./team.js";

const NO_KEY = { authorization: undefined };

/** Gives the cookie. */
export async function signIn(pleat, key = ADMIN_TOKEN) {
  const headers = { ...NO_KEY, "content-type": "application/x-www-form-urlencoded" };
  const answer = await pleat.request("POST", "/pleat/ui/login", `${new URLSearchParams({ key })}`, headers);
  return answer.headers["set-cookie"].split(";")[0];
}

export const signOut = (pleat, cookie) => pleat.request("POST", "/pleat/ui/logout", undefined, { ...NO_KEY, cookie });
export const statusFor = async (pleat, cookie) => (await pleat.get("/pleat/ui", { ...NO_KEY, cookie })).status;

/** The path of a conversation's page. */
export async function pageOf(pleat, id: string, headers = {}): Promise<string> {
  const { text } = await pleat.get(`/pleat/ui?${new URLSearchParams({ q: id })}`, headers);
  return /class="title" href="([^"]+)"/.exec(text)[1];
}
