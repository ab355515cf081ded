import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { signIn, signOut } from "../api/client";
import { queryClient } from "../api/queries";

const tokenInLink = () => new URLSearchParams(location.hash.slice(1)).get("token");

/** The token in what was pasted, which is either a whole sign-in link or the token alone. */
export const tokenIn = (pasted: string) =>
  new URLSearchParams(pasted.trim().split("#")[1]).get("token") ?? pasted.trim();

/** Exchanges the token in the URL for a cookie, and removes it from the URL and the history. */
export function useLinkSignIn() {
  const { mutate, isPending, error } = useMutation({
    mutationFn: signIn,
    // Nothing that was read for an earlier user may stay on the page.
    onSuccess: () => queryClient.resetQueries(),
  });
  useEffect(() => {
    function signInFromLink() {
      const token = tokenInLink();
      if (!token) return;
      history.replaceState(null, "", location.pathname + location.search);
      mutate(token);
    }
    signInFromLink();
    addEventListener("hashchange", signInFromLink);
    return () => removeEventListener("hashchange", signInFromLink);
  }, [mutate]);
  return { mutate, error, isPending: isPending || Boolean(tokenInLink()) };
}

export async function signOutAndReload() {
  await signOut();
  location.assign("/");
}
