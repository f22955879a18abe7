% raises (identifier, code, ...)
%
% Asserts that each piece of code, run in the caller, gives an error with this identifier.
function raises (identifier, varargin)
  for code = varargin
    try
      evalin ("caller", [code{1}, ";"]);
    catch failure
      says_gather = ! isempty (strfind (failure.message, "gather"));
      if (strcmp (failure.identifier, identifier)
          && (says_gather || ! any (strcmp (identifier, {"warpkit:gather", "warpkit:complex"}))))
        continue;
      end
      error ("%s gave <%s> %s", code{1}, failure.identifier, failure.message);
    end
    error ("%s gave no error", code{1});
  end
end
